"""Replays a trace, and can also regenerate its bag or show it."""

import contextlib
import threading
from collections.abc import Callable

from ..core.data.stack_records import StackRecord
from ..core.frames import Displays
from ..core.outcome import Outcome
from ..files.yaml_document import Document
from ..recording.recorder import RecordingPaths, RunRecorder
from ..trace.replayer import Replay, ReplayPlan, ReplayResult
from .headless import wire_for_bags
from .real_time_display import RealTimeDisplay


def replay_with_outputs(
    setup: ReplayPlan,
    paths: RecordingPaths,
    ros_config: Document | None,
    displays: Displays,
    stop: threading.Event,
    on_progress: Callable[[float], None],
) -> tuple[ReplayResult, Outcome]:
    """Replay a trace, and give its comparison with the recording and its own outcome."""
    trace = setup.trace
    size = setup.trace.path.stat().st_size
    if paths.bag:
        ros_config = ros_config or setup.ros_config()
    with contextlib.ExitStack() as stack:
        shown = RealTimeDisplay(displays)
        wiring, connections = wire_for_bags(setup.plan, paths, ros_config, shown.wants)

        def on_stack_record(record: StackRecord) -> None:
            recorder.note_recorded(record)
            shown.note_heard(record)

        replay = Replay(
            setup,
            connections,
            wiring.policy if wiring else None,
            compares=True,
            on_received=lambda record: recorder.note_recorded_command(record),
            on_stack_record=on_stack_record if paths.bag or displays.web else None,
        )
        loop = replay.loop
        recorder = RunRecorder(loop.session, paths, wiring, lambda warning: None)
        recorder.record(loop, stop)
        loop.listeners.append(lambda _: on_progress(trace.bytes_read / size))
        shown.open(loop, stack, stop)
        try:
            replay.play(stop.is_set)
            result = replay.result()
        except BaseException as error:
            recorder.end(loop, error)
            raise
        recorder.end(loop)
    return result, replay.outcome(stop.is_set())
