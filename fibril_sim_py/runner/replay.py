"""Replays a trace, and can also regenerate its bag or show it in a window."""

import contextlib
import threading
from collections.abc import Callable

from msgspec import structs

from ..core.frames import SimulationHostFrame
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths, RunRecorder
from ..runtime.pacing import Pacer
from ..trace.replayer import Replay, ReplayPlan, ReplayResult
from .headless import wire_for_bags


def replay_with_outputs(
    setup: ReplayPlan,
    paths: RecordingPaths,
    ros_config: Document | None,
    with_viewer: bool,
    stop: threading.Event,
    on_progress: Callable[[float], None],
) -> tuple[ReplayResult, Outcome]:
    """Replay a trace, and give its comparison with the recording and its own outcome."""
    trace = setup.trace
    size = setup.trace.path.stat().st_size
    if paths.bag:
        ros_config = ros_config or setup.ros_config()
    with contextlib.ExitStack() as stack:
        viewer = None
        if with_viewer:
            from ..views.viewer import Viewer

            viewer = stack.enter_context(contextlib.closing(Viewer(setup.plan)))
        wiring, connections = wire_for_bags(setup.plan, paths, ros_config)
        replay = Replay(
            setup,
            connections,
            wiring.policy if wiring else None,
            compares=True,
            on_received=lambda record: recorder.note_recorded_command(record),
            on_stack_record=(lambda record: recorder.note_recorded(record)) if paths.bag else None,
        )
        loop = replay.loop
        recorder = RunRecorder(loop.session, paths, wiring, lambda warning: None)
        recorder.record(loop, stop)
        loop.listeners.append(lambda _: on_progress(trace.bytes_read / size))
        if viewer:
            _show_in_real_time(loop, viewer.show)
        try:
            replay.play(stop.is_set)
            result = replay.result()
        except BaseException as error:
            recorder.end(loop, error)
            raise
        recorder.end(loop)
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
