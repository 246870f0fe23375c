"""Implements `fibril-sim run` and `fibril-sim replay`."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..core.data.commands import GoalStatus
from ..core.data.samples import JointDriveStatus, TwistLimited
from ..core.data.time import NS_PER_S, duration_to_ns, format_s
from ..core.frames import SimulationHostFrame
from ..core.session import Session
from ..errors import SimulationError, WriteError
from ..manifest.loader import load_plan
from ..messages.config import read_ros_config
from ..recording.recorder import RecordingPaths
from ..ros.supervision import describe_repeatability
from ..runner.launch_command import LaunchCommand
from ..runner.run import RunOptions, open_run
from ..trace.command import replay_command
from .signals import loaded, stopped_status
from .terminal import progress, say, warn


class RunArguments(NamedTuple):
    """Holds the options of `fibril-sim run` that say how to run the manifest."""

    duration_s: float
    seed: int | None
    until_met: bool
    launch: LaunchCommand | None


def run_manifest(
    manifest: Path,
    running: RunArguments,
    ros_config: Path | None,
    paths: RecordingPaths,
    plugins: Sequence[Path],
    stop: threading.Event,
) -> None:
    """Make one run, and print its summary. A run that fails raises `SimulationError`."""
    until_ns = duration_to_ns(running.duration_s, "--duration")
    plan = load_plan(manifest, seed=running.seed)
    plan.check_duration(running.duration_s)
    if running.until_met:
        plan.check_has_goals()
    launch = running.launch
    if launch:
        launch.check_filled_by(())
        launch = launch.filled({"seed": str(plan.seed)})
    document = read_ros_config(ros_config) if ros_config else None
    options = RunOptions(until_ns, paths, document, running.until_met, launch)
    with open_run(plan, options, stop, warn) as run, progress("simulating") as show:
        loaded()
        tally = _OutputCounter(show, until_ns, not launch)
        run.loop.listeners.append(tally.note)
        outcome, message = run.run_to_end()
        if run.warning:
            warn(run.warning)
    session = run.loop.session
    speed = session.time_ns / NS_PER_S / tally.wall_s
    say(f"{outcome} at {format_s(session.time_ns)}, at {speed:.1f} times real time")
    for line in tally.lines():
        say(f"  {line}")
    if session.validator.refused:
        validator = session.validator
        warn(f"{validator.refused} inputs were refused; the last: {validator.last_refusal}")
    if session.time_ns:
        for line in _expectation_lines(session):
            say(f"  {line}")
    if outcome == "completed" and (events_left := session.events_left()):
        warn("; ".join(events_left))
    if launch and session.time_ns and run.not_repeatable is not None:
        say(describe_repeatability(run.not_repeatable))
    if paths.trace and session.time_ns and not isinstance(run.fault, WriteError):
        verb = "replay" if running.launch else "repeat"
        say(f"{verb} it with: {replay_command(paths.trace, plugins)}")
    if outcome == "failed":
        raise SimulationError(message)
    if outcome == "stopped":
        sys.exit(stopped_status())


def _reports_unfollowed_command(sample: object) -> bool:
    if isinstance(sample, GoalStatus):
        return sample.has_failed
    return isinstance(sample, TwistLimited | JointDriveStatus) and bool(sample.reason)


class _OutputCounter:
    """Counts each device's outputs, and times the run from its first step."""

    def __init__(self, show: Callable[[float], None], until_ns: int, warns: bool) -> None:
        self._show = show
        self._until_ns = until_ns
        self._warns = warns
        self._counts = Counter[str]()
        self._limited = Counter[str]()
        self._start_s = time.perf_counter()
        self.wall_s = 1.0

    def note(self, frame: SimulationHostFrame) -> None:
        if not frame.session_time_ns:
            self._start_s = time.perf_counter()
            return
        self.wall_s = time.perf_counter() - self._start_s
        for output in frame.outputs:
            self._counts[output.device] += 1
            if _reports_unfollowed_command(output.sample):
                if self._warns and not self._limited[output.device]:
                    warn(f'"{output.device}" did not follow a command: {output.sample.reason}')
                self._limited[output.device] += 1
        self._show(frame.session_time_ns / self._until_ns)

    def lines(self) -> Iterator[str]:
        for device, total in self._counts.items():
            limited = self._limited[device]
            line = f"{device}: {total} outputs"
            if limited:
                line += f", {limited} of them about limits"
            yield line


def _expectation_lines(session: Session) -> Iterator[str]:
    """Give a line for each expectation: its verdict, or its state so far if it has none."""
    decided = {verdict.expectation for verdict in (*session.verdicts, *session.misses())}
    for verdict in session.standings():
        so_far = f"{verdict.expectation} {'held throughout' if verdict.met else 'is undecided'}"
        so_far = ": ".join(filter(None, (so_far, verdict.account)))
        yield str(verdict) if verdict.expectation in decided else so_far


def replay_trace(
    path: Path,
    manifest: Path | None,
    skip_events: Sequence[int],
    ros_config: Path | None,
    paths: RecordingPaths,
    viewer: bool,
    stop: threading.Event,
) -> None:
    """Replay a trace, and print how the replay compares with the recording."""
    from ..runner.replay import replay_with_outputs
    from ..trace.reader import Trace
    from ..trace.replayer import ReplayPlan

    setup = ReplayPlan(Trace(path), manifest, skip_events)
    setup.check_deadlines()
    for warning in setup.warnings:
        warn(warning)
    if manifest:
        for warning in setup.plan.warnings:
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
    for verdict in result.verdicts:
        say(f"in this replay: {verdict}")
    if result.fault:
        say(f"in this replay: {result.fault}")
    if setup.is_changed and result.outcome == "failed" and outcome.status == "completed":
        say("with this change, it passes, on the recorded commands")
    if outcome.status == "failed":
        raise SimulationError(
            ("the run fails under this manifest: " if manifest else "") + outcome.message
        )
    if outcome.status == "stopped":
        sys.exit(stopped_status())
