"""A replay that also regenerates the bag, or shows itself in a window."""

import contextlib
import threading
from collections.abc import Callable

from msgspec import structs

from ..core.frames import SimulationHostFrame
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths
from ..runtime.pacing import Pacer
from ..trace.replayer import Replay, ReplayPlan, ReplayResult
from .headless import HeadlessRun


def replay_with_outputs(
    setup: ReplayPlan,
    paths: RecordingPaths,
    ros_config: Document | None,
    with_viewer: bool,
    stop: threading.Event,
    on_progress: Callable[[float], None],
) -> tuple[ReplayResult, Outcome]:
    trace, size = setup.trace, setup.trace.path.stat().st_size
    if paths.bag:
        ros_config = ros_config or setup.ros_config()
    with contextlib.ExitStack() as stack:
        viewer = None
        if with_viewer:
            from ..views.viewer import Viewer

            viewer = stack.enter_context(contextlib.closing(Viewer(setup.plan)))
        run = HeadlessRun(setup.plan, paths, ros_config, stop=stop)
        replay = Replay(setup, run.loop)
        replay.watch_for_departure()
        replay.follower.on_received = run.recording.note_recorded_command
        run.loop.listeners.append(lambda _: on_progress(trace.bytes_read / size))
        if viewer:
            _show_in_real_time(run.loop, viewer.show)
        try:
            replay.play(stop.is_set)
            result = replay.result()
        except BaseException as error:
            run.close(error)
            raise
        run.close()
    return result, replay.outcome(stop.is_set())


def _show_in_real_time(loop: StepLoop, show: Callable[[SimulationHostFrame], None]) -> None:
    def on_frame(frame: SimulationHostFrame) -> None:
        while not pacer.wait(frame.session_time_ns):
            continue
        show(frame)

    pacer = Pacer(1.0)
    pacer.anchor(0)
    loop.set_policy(structs.replace(loop.policy, for_viewer=True))
    loop.listeners.append(on_frame)
