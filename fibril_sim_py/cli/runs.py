"""`fibril-sim run` and `fibril-sim replay`."""

import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..batch.run import BatchRun
from ..core.errors import SimulationError, counted
from ..core.expectation import Verdict
from ..core.frames import SimulationHostFrame
from ..core.samples import JointDriveStatus, TwistLimited
from ..core.time import NS_PER_S, duration_to_ns, format_s
from ..manifest.loader import load_plan
from ..messages.config import read_ros_config
from ..runtime.recording import Paths
from ..trace.command import replay_command
from .terminal import loaded, progress, say, warn


def run_manifest(
    manifest: Path,
    duration_s: float,
    ros_config: Path | None,
    paths: Paths,
    seed: int | None,
    plugins: Sequence[Path],
    stop: threading.Event,
) -> None:
    until_ns, plan = duration_to_ns(duration_s, "--duration"), load_plan(manifest, seed=seed)
    plan.check_duration(duration_s)
    run = BatchRun(plan, paths, read_ros_config(ros_config) if ros_config else None, warn, stop)
    loaded()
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

        run.loop.listeners.append(count)
        outcome, message = run.run_to_end(until_ns, stop)
    session, wall_s = run.session, time.perf_counter() - started_s
    speed = session.time_ns / NS_PER_S / wall_s
    say(f"{outcome} at {format_s(session.time_ns)}, at {speed:.1f} times real time")
    for device, total in counts.items():
        about_limits = f", {limited[device]} of them about limits" if device in limited else ""
        say(f"  {device}: {total} outputs{about_limits}")
    if session.door.refused:
        warn(f"{session.door.refused} inputs were refused; the last: {session.door.last_refusal}")
    for line in _standings(session.standings(), session.verdicts):
        say(f"  {line}")
    if waiting := session.director.waiting():
        warn(f"{counted(waiting, 'event')} still waited for a condition when the run ended")
    if paths.trace:
        say(f"repeat it with: {replay_command(paths.trace, plugins)}")
    if outcome == "failed":
        raise SimulationError(message)


def _standings(standings: Sequence[Verdict], decided: Sequence[Verdict]) -> Iterator[str]:
    labels = {verdict.expectation for verdict in decided}
    for verdict in standings:
        so_far = f"{verdict.expectation} {'held throughout' if verdict.met else 'is undecided'}"
        so_far = ": ".join(filter(None, (so_far, verdict.account)))
        yield str(verdict) if verdict.expectation in labels else so_far


def replay_trace(
    path: Path,
    manifest: Path | None,
    skip_events: Sequence[int],
    ros_config: Path | None,
    paths: Paths,
    viewer: bool,
    stop: threading.Event,
) -> None:
    from ..batch.replay import replay_with_outputs
    from ..trace.reader import Trace
    from ..trace.replayer import ReplayPlan

    setup = ReplayPlan(Trace(path), manifest, skip_events)
    setup.check_deadlines()
    for warning in (*setup.warnings, *(setup.plan.warnings if manifest else ())):
        warn(warning)
    document = read_ros_config(ros_config) if ros_config else None
    loaded()
    with progress("replaying") as show:
        result, outcome = replay_with_outputs(setup, paths, document, viewer, stop, show)
    for warning in result.warnings:
        if warning not in setup.warnings:
            warn(warning)
    extent = f"{result.steps} steps ({format_s(result.session_time_ns)})"
    if result.difference and setup.is_changed:
        say(f"the trajectory first departs at {result.difference}")
    elif result.difference:
        say(f"played {extent}")
    elif stop.is_set():
        say(f"stopped after {extent}, with no difference found so far")
    else:
        say(f"{'the same trajectory' if setup.is_changed else 'identical'}: {extent}")
    if result.cut_short:
        say("the trace is cut short, with no end record; it was replayed as far as it goes")
    if result.outcome == "failed":
        say(f"the recorded run failed: {result.message}")
    for event in (*result.verdicts, *filter(None, [result.fault])):
        say(f"in this replay: {event}")
    if setup.is_changed and result.outcome == "failed" and outcome.status == "completed":
        say("with this change, it passes")
    if outcome.status == "failed":
        raise SimulationError(
            ("the run fails under this manifest: " if manifest else "") + outcome.message
        )
