"""A seed with no ROS: the host thread and the recordings, in a process that may be killed."""

import contextlib
import multiprocessing
import os
import resource
import signal
import threading
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fibril_sim_py import (
    BadInputError,
    InputRefusedError,
    SimulationError,
    SimulationHostFrame,
    TwistCommand,
    load_plan,
)
from fibril_sim_py.bag.reader import Bag
from fibril_sim_py.core.data.contracts import encode
from fibril_sim_py.core.loop import StepLoop
from fibril_sim_py.core.session import Connections, Session
from fibril_sim_py.core.trace_records import Commit
from fibril_sim_py.messages.config import read_ros_config
from fibril_sim_py.messages.wiring import Wiring, full_name
from fibril_sim_py.recording.recorder import RecordingPaths, RunRecorder
from fibril_sim_py.runtime import frame_queue
from fibril_sim_py.runtime.call_queue import CallQueue
from fibril_sim_py.runtime.host import HostThread
from fibril_sim_py.runtime.settings import HostSettings
from fibril_sim_py.trace.reader import Trace
from fibril_sim_py.trace.tap import TraceTap

from .checks import check_agree, check_ending, check_no_gaps, replayed, require
from .draw import Act, Draw
from .sabotage import kill_the_renderer

Tell = Callable[[str, Any], None]


def _marks(frame: SimulationHostFrame) -> list[tuple[int, str, int]]:
    return [(frame.session_time_ns, o.device, zlib.crc32(encode(o))) for o in frame.outputs]


def _do(act: Act, host: HostThread, tell: Tell) -> None:
    session = host.session
    if act.what == "command":
        command = TwistCommand(act.keys["vx_mps"], 0, act.keys["wz_radps"])
        try:
            session.validator.enqueue(f"{act.keys['robot']}_diff_drive", command)
            tell("command", (act.at_ns, encode(command)))
        except InputRefusedError:
            tell("refusal", act.at_ns)
    elif act.what == "pause":
        host.step()
    elif act.what == "reset":
        host.reset()
    else:
        with contextlib.suppress(InputRefusedError, BadInputError):
            session.request_event(act.what, act.keys)


def _act(drawn: Draw, host: HostThread, tell: Tell) -> None:
    """Each at its very step, so that a seed repeats."""
    with contextlib.suppress(SimulationError):  # The run has ended, and says why.
        for act in drawn.acts:
            host.run_until(lambda at_ns=act.at_ns: host.session.time_ns >= at_ns)
            _do(act, host, tell)
        host.play()


def _simulate(drawn: Draw, folder: Path, tell: Tell) -> None:
    """This thread does what the node's dispatcher does."""
    plan = load_plan(drawn.write(folder))
    wiring = Wiring(plan, read_ros_config(None))
    calls = CallQueue()
    session = Session(plan, calls.connect(Connections(), plan))
    loop = StepLoop(session, wiring.policy, TraceTap(session))
    paths = RecordingPaths(folder / "bag" if drawn.has_bag else None, folder / "run.mcap")
    (recording := RunRecorder(session, paths, wiring, lambda _: None)).open(None)
    if drawn.fault == "full disk":
        most = (folder / "run.mcap").stat().st_size + drawn.disk_bytes // 4
        resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
    elif drawn.fault == "dead renderer":
        kill_the_renderer(drawn.fault_ns)
    elif drawn.fault == "stalled peer":
        frame_queue.MAX_FRAMES = 8  # A run this short would not fill the real one.
    host = HostThread(loop, calls, HostSettings(drawn.realtime_factor, drawn.duration_ns, True))
    host.start()
    (actor := threading.Thread(target=_act, args=(drawn, host, tell))).start()
    fault, has_struck = None, False
    try:
        while not host.finished:
            for frame in host.take_frames(0.05):
                recording.write_trace(frame)
                tell("frame", (frame.session_time_ns, _marks(frame)))
                if drawn.has_bag:
                    recording.write_bag(frame, messages := wiring.frame_messages(frame))
                    tell("topics", [full_name(c.topic) for c, _ in messages if c in wiring.sources])
                if frame.session_time_ns >= drawn.fault_ns and not has_struck:
                    has_struck = True
                    if drawn.fault == "kill":
                        os.kill(os.getpid(), signal.SIGKILL)
                    time.sleep(0.02 * (drawn.fault == "stalled peer"))
    except SimulationError as error:
        fault = error
    host.stop()
    actor.join()
    try:
        with contextlib.suppress(SimulationError):
            for frame in host.take_frames(0) if fault else ():
                recording.write_trace(frame)
        message = recording.close(fault, False).message
    except SimulationError as error:
        message = str(error)
    tell("end", (message, loop.session.validator.refused))


def _witness(drawn: Draw, folder: Path) -> dict[str, list[Any]]:
    """What the simulating process told before it ended, by kind."""
    forking, lock, told = multiprocessing.get_context("fork"), threading.Lock(), defaultdict(list)
    reader, writer = forking.Pipe(duplex=False)

    def tell(kind: str, value: Any) -> None:
        with lock:
            writer.send((kind, value))

    (process := forking.Process(target=_simulate, args=(drawn, folder, tell))).start()
    writer.close()
    with contextlib.suppress(EOFError, OSError):
        while True:
            kind, value = reader.recv()
            told[kind].append(value)
    process.join()
    expected = -signal.SIGKILL if drawn.fault == "kill" else 0
    require(process.exitcode == expected, f"the simulator ended with status {process.exitcode}")
    return told


def run(drawn: Draw, folder: Path) -> None:
    told = _witness(drawn, folder)
    ((error, refused),) = told["end"] or [("", len(told["refusal"]))]
    check_ending(drawn, error)
    is_whole = drawn.fault != "kill" and not (error and drawn.fault == "full disk")
    seen_ns = told["frame"][-1][0]
    if drawn.fault == "dead renderer":  # The step that it breaks off leaves no record.
        seen_ns -= round(drawn.manifest["runtime"]["timestep_s"] * 1e9)
    end_ns, frames = replayed(folder / "run.mcap", seen_ns, is_whole)
    seen = [mark for _, marks in told["frame"] for mark in marks if mark[0] <= end_ns]
    again = [mark for frame in frames for mark in _marks(frame)]
    check_agree("the outputs and their replay", seen, again, is_whole)
    check_no_gaps(drawn, frames)
    require(refused == len(told["refusal"]), f"{refused} refusals are counted")
    if end_ns:
        step_ns = (trace := Trace(folder / "run.mcap")).timestep_ns
        commits = (r for r in trace.records() if isinstance(r, Commit) and "drive" in r.device)
        kept = [(r.step * step_ns, r.payload) for r in commits if not r.scripted]
        sent, kept = ([c for c in some if c[0] < end_ns] for some in (told["command"], kept))
        check_agree("the commands and those in the trace", sent, kept, True)
    # A disk that is full before a bag can be read leaves none, and the run has said so.
    if drawn.has_bag and not ("bag" in error and not (folder / "bag").exists()):
        due = Counter(topic for topics in told["topics"] for topic in topics)
        held = {
            topic: count
            for topic, (_, count) in Bag(folder / "bag", lambda _: None).contents().items()
        }
        for topic in due if is_whole else ():
            require(held[topic] == due[topic], f"the bag has {held[topic]} of {due[topic]} {topic}")
