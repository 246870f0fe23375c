"""A replay that also regenerates the sensor bag, or shows itself in a window."""

import contextlib
import threading
from collections.abc import Callable

from ..core.frames import FramePolicy
from ..manifest.document import Document
from ..messages.config import read_ros_config
from ..messages.wiring import Wiring
from ..runtime.pacing import Pacer
from ..runtime.recording import Paths, Recording
from ..trace.replayer import Replay, ReplayResult


def replay_with_outputs(
    replay: Replay,
    paths: Paths,
    ros_config: Document | None,
    with_viewer: bool,
    stop: threading.Event,
    on_progress: Callable[[float], None],
) -> ReplayResult:
    wiring, policy, trace = None, FramePolicy(), replay.trace
    if paths.bag or ros_config:
        wiring = Wiring(replay.plan, ros_config or trace.ros_config() or read_ros_config(None))
        policy = wiring.policy
    recording, size = Recording(paths, wiring), trace.path.stat().st_size
    with contextlib.ExitStack() as stack:
        viewer, pacer = None, Pacer(1.0)
        if with_viewer:
            from ..views.viewer import Viewer

            viewer = stack.enter_context(contextlib.closing(Viewer(replay.plan)))
            policy = FramePolicy(policy.rate_hz, with_state=True)
        stack.callback(recording.close, "completed")
        recording.open(replay.plan, stop)
        pacer.anchor(0)
        for frame in replay.frames(policy):
            recording.write(frame)
            on_progress(trace.bytes_read / size)
            if viewer:
                while not pacer.wait(frame.session_time_ns):
                    continue
                viewer.show(frame)
            if stop.is_set():
                break
    return replay.result(finished=not stop.is_set())
