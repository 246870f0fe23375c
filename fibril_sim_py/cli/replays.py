"""Implements `fibril-sim replay`, on the recorded commands or with the stack live."""

import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from ..core.data.time import format_s, to_ns
from ..core.frames import Displays
from ..core.loop import StepLoop
from ..errors import SimulationError
from ..messages.config import read_ros_config
from ..recording.recorder import RecordingPaths
from ..runner.launch_command import LaunchCommand
from ..runner.replay import replay_with_outputs
from ..runner.run import RunOptions
from ..trace.diff import first_difference
from ..trace.reader import Trace
from ..trace.replayer import ReplayPlan
from .runs import exit_for, run_and_report, scratch_folder, standing_line
from .signals import loaded, stopped_status
from .terminal import progress, say, warn


def replay_trace(
    path: Path,
    manifest: Path | None,
    skip_events: Sequence[int],
    ros_config: Path | None,
    paths: RecordingPaths,
    displays: Displays,
    stop: threading.Event,
) -> None:
    """Replay a trace, and print how the replay compares with the recording."""
    setup = ReplayPlan(Trace(path), manifest, skip_events)
    setup.check_can_be_judged()
    for warning in setup.warnings:
        warn(warning)
    if manifest:
        for warning in setup.plan.warnings:
            warn(warning)
    document = read_ros_config(ros_config) if ros_config else None
    loaded()
    with progress("replaying") as show:
        result, outcome = replay_with_outputs(setup, paths, document, displays, stop, show)
    setup.check_was_judged(result)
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
    decided = {verdict.expectation for verdict in result.verdicts}
    for verdict in result.standings if manifest else ():
        if verdict.expectation not in decided:
            say(f"in this replay: {standing_line(verdict)}")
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


def replay_with_stack(
    path: Path,
    manifest: Path | None,
    launch: LaunchCommand,
    pause_at_s: float | None,
    ros_config: Path | None,
    paths: RecordingPaths,
    displays: Displays,
    stop: threading.Event,
) -> None:
    """Run a trace's scenario with the stack live, and say whether that repeats the recording."""
    setup = ReplayPlan(Trace(path), manifest)
    for warning in setup.warnings:
        warn(warning)
    plan = setup.plan
    length_ns = setup.length_ns()
    # A step with no limit gets as long again as the recording took.
    limits_s = (
        e.by_s or e.config.within_s or e.config.wait_s for e in plan.expectations if e.is_goal
    )
    longest_ns = length_ns + sum(to_ns(limit_s) if limit_s else length_ns for limit_s in limits_s)
    document = read_ros_config(ros_config) if ros_config else setup.ros_config()
    with scratch_folder() as folder:
        again = folder / "again.mcap"
        options = RunOptions(
            longest_ns,
            paths._replace(trace=again),
            document,
            launch=launch.for_seed(plan.seed),
            displays=displays,
        )
        _, outcome = run_and_report(
            plan, options, pause_at_s, stop, lambda loop: _end_once_decided(loop, length_ns)
        )
        if outcome.status != "stopped":
            say(_compare(setup.trace, again, length_ns))
    exit_for(outcome)


def _end_once_decided(loop: StepLoop, length_ns: int) -> None:
    """End a run where its recording did, or later if a goal is still open then."""
    session = loop.session

    def watch() -> None:
        if session.time_ns >= length_ns:
            loop.finished |= not session.episode.evaluator.has_open_goal

    loop.step_watchers.append(watch)


def _compare(recorded: Trace, again: Path, length_ns: int) -> str:
    if not again.exists():
        return "not identical: this run made no step"
    if difference := first_difference(recorded, Trace(again)):
        return f"not identical: the recording and this run first differ at {difference}"
    return f"identical: {length_ns // recorded.timestep_ns} steps ({format_s(length_ns)})"
