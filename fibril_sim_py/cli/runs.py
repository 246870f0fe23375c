"""`fibril-sim run` and `fibril-sim replay`."""

import shlex
import threading
import time
from collections import Counter
from pathlib import Path

from ..batch.run import BatchRun, run_to_end
from ..core.errors import SimulationError
from ..core.frames import SimulationHostFrame
from ..core.samples import JointDriveStatus, TwistLimited
from ..core.time import NS_PER_S, duration_to_ns, format_s
from ..manifest.loader import load_plan
from ..messages.config import read_ros_config
from ..runtime.recording import Paths
from .terminal import progress, say, warn


def run_manifest(
    manifest: Path,
    duration_s: float,
    ros_config: Path | None,
    paths: Paths,
    seed: int | None,
    stop: threading.Event,
) -> None:
    until_ns, plan = duration_to_ns(duration_s, "--duration"), load_plan(manifest, seed=seed)
    plan.check_duration(duration_s)
    run = BatchRun(plan, paths, read_ros_config(ros_config) if ros_config else None, warn, stop)
    counts, limited = Counter[str](), Counter[str]()
    started_s = time.perf_counter()
    with progress("simulating") as show:

        def count(frame: SimulationHostFrame) -> None:
            for output in frame.outputs:
                counts[output.device] += 1
                if type(output.sample) in (TwistLimited, JointDriveStatus) and output.sample.reason:
                    if not limited[output.device]:
                        warn(f'"{output.device}" did not follow a command: {output.sample.reason}')
                    limited[output.device] += 1
            show(frame.session_time_ns / until_ns)

        run.listeners.append(count)
        outcome, message = run_to_end(run, until_ns, stop)
    instance, wall_s = run.instance, time.perf_counter() - started_s
    speed = instance.session_time_ns / NS_PER_S / wall_s
    say(f"{outcome} at {format_s(instance.session_time_ns)}, at {speed:.1f} times real time")
    for device, total in counts.items():
        say(
            f"  {device}: {total} outputs"
            + f", {limited[device]} of them about limits" * (device in limited)
        )
    if instance.refused_inputs:
        warn(f"{instance.refused_inputs} inputs were refused; the last: {instance.last_refusal}")
    verdicts = {verdict.expectation: verdict for verdict in instance.verdicts}
    for expectation in plan.expectations:
        so_far = "is undecided" if hasattr(expectation.config, "by_s") else "held throughout"
        say(f"  {verdicts.get(expectation.label, f'{expectation.label} {so_far}')}")
    if paths.trace:
        say(f"repeat it with: fibril-sim replay {shlex.quote(str(paths.trace))}")
    if outcome == "failed":
        raise SimulationError(message)


def replay_trace(
    path: Path,
    manifest: Path | None,
    ros_config: Path | None,
    paths: Paths,
    viewer: bool,
    stop: threading.Event,
) -> None:
    from ..batch.replay import replay_with_outputs
    from ..trace.reader import Trace
    from ..trace.replayer import Replay

    replay = Replay(Trace(path), manifest)
    replay.check_deadlines()
    for warning in (*replay.warnings, *(replay.plan.warnings if manifest else ())):
        warn(warning)
    document = read_ros_config(ros_config) if ros_config else None
    with progress("replaying") as show:
        result = replay_with_outputs(replay, paths, document, viewer, stop, show)
    extent = f"{result.steps} steps ({format_s(result.session_time_ns)})"
    if result.difference and not manifest:
        raise SimulationError(f"the replay diverged at {result.difference}")
    if result.difference:
        say(f"the trajectory first departs at {result.difference}")
    elif stop.is_set():
        say(f"stopped after {extent}, with no difference found so far")
    else:
        say(f"{'the same trajectory' if manifest else 'identical'}: {extent}")
    if result.cut_short:
        say("the trace is cut short, with no end record; it was replayed as far as it goes")
    if result.outcome == "failed":
        say(f"the recorded run failed: {result.message}")
    for event in (*result.verdicts, *filter(None, [result.fault])):
        say(f"in this replay: {event}")
    if manifest and (result.fault or not all(verdict.met for verdict in result.verdicts)):
        raise SimulationError("the run fails under this manifest")
