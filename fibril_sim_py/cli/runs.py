"""Implements `fibril-sim run`."""

import contextlib
import select
import shlex
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from ..core.data.commands import GoalStatus
from ..core.data.samples import JointDriveStatus, TwistLimited
from ..core.data.time import NS_PER_S, duration_to_ns, format_s, to_ns
from ..core.frames import Displays, SimulationHostFrame
from ..core.loop import StepLoop
from ..core.outcome import Outcome
from ..core.plan import SimulationPlan
from ..core.plugin.expectation import Verdict
from ..core.session import Session
from ..errors import BadInputError, SimulationError, WriteError
from ..files.reading import user_path
from ..machine_time import machine_time_s
from ..manifest.loader import load_plan
from ..messages.config import read_ros_config
from ..recording.recorder import RecordingPaths
from ..ros.supervision import describe_repeatability
from ..runner.launch_command import LaunchCommand
from ..runner.run import Run, RunOptions, open_run
from ..trace.command import replay_command
from .signals import loaded, stopped_status
from .terminal import progress, say, warn

if TYPE_CHECKING:
    from ..runner.with_stack import StackRun


class RunArguments(NamedTuple):
    """Holds the options of `fibril-sim run` that say how to run the manifest."""

    duration_s: float
    seed: int | None
    until_met: bool
    launch: LaunchCommand | None
    pause_at_s: float | None
    repeats: int
    web: bool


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
    launch = running.launch.for_seed(plan.seed) if running.launch else None
    document = read_ros_config(ros_config) if ros_config else None
    with contextlib.ExitStack() as stack:
        trace = paths.trace
        if running.repeats > 1:
            folder = stack.enter_context(scratch_folder())
            trace = trace or folder / "first.mcap"
        options = RunOptions(
            until_ns,
            paths._replace(trace=trace),
            document,
            running.until_met,
            launch,
            displays=Displays(web=running.web),
        )
        run, outcome = run_and_report(plan, options, running.pause_at_s, stop)
        has_trace = run.loop.session.time_ns and not isinstance(run.fault, WriteError)
        if paths.trace and has_trace:
            command = replay_command(paths.trace, plugins)
            say(f"{'replay' if launch else 'repeat'} it with: {command}")
            if launch and run.not_repeatable == "":
                stack_command = shlex.quote(shlex.join(launch.words))
                say(f"or with the stack live: {command} --launch {stack_command}")
        if trace and has_trace and running.repeats > 1 and outcome.status != "stopped":
            from .repeats import repeat_run

            words = _run_words(manifest, running, ros_config, paths.input_bag, plugins)
            repeat_run(words, user_path(trace), folder, running.repeats, stop)
    exit_for(Outcome("stopped", "") if stop.is_set() and running.repeats > 1 else outcome)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="fibril_sim_") as folder:
        yield Path(folder)


def exit_for(outcome: Outcome) -> None:
    """End the command as a run's outcome calls for. It returns only after a pass."""
    if outcome.status == "failed":
        raise SimulationError(outcome.message)
    if outcome.status == "stopped":
        sys.exit(stopped_status())


def run_and_report(
    plan: SimulationPlan,
    options: RunOptions,
    pause_at_s: float | None,
    stop: threading.Event,
    prepare: Callable[[StepLoop], None] = lambda loop: None,
) -> tuple[Run, Outcome]:
    """Make one run, and print its summary. `prepare` may add to its loop first."""
    launch = options.launch
    is_virtual = bool(launch and launch.is_in_virtual_time(plan))
    pause_ns = (
        None if pause_at_s is None else _pause_ns(pause_at_s, is_virtual, options.duration_ns)
    )
    if is_virtual:
        loaded()
    with open_run(plan, options, stop, warn) as run, progress("simulating") as show:
        loaded()
        tally = _OutputCounter(show, options.duration_ns, not launch)
        run.loop.listeners.append(tally.note)
        prepare(run.loop)
        if launch and not is_virtual:
            say(f"on the machine's clock, in ROS_DOMAIN_ID={cast('StackRun', run).domain_id}")
        if pause_ns is not None:
            cast("StackRun", run).pause_at(
                pause_ns, lambda nodes: _wait_for_enter(run.loop.session, nodes, stop)
            )
        outcome = run.run_to_end()
        if run.warning:
            warn(run.warning)
    _print_summary(run, outcome, tally)
    if (
        is_virtual
        and run.not_repeatable is not None
        and (run.loop.session.time_ns or run.not_repeatable)
    ):
        say(describe_repeatability(run.not_repeatable))
    return run, outcome


def _pause_ns(pause_at_s: float, is_virtual: bool, duration_ns: int) -> int:
    if not is_virtual:
        raise BadInputError("--pause-at holds your nodes, so it needs --launch and virtual time")
    if not 0 <= pause_at_s * NS_PER_S <= duration_ns:
        raise BadInputError(
            f"--pause-at must be from 0 to the run's end, at {format_s(duration_ns)}"
        )
    return to_ns(pause_at_s)


def _wait_for_enter(session: Session, nodes: dict[int, list[str]], stop: threading.Event) -> None:
    say(f"paused at {format_s(session.time_ns)}, with these processes:")
    for pid, names in nodes.items():
        say(f"  {pid}: {' '.join(dict.fromkeys(names))}")
    say("attach a debugger, as in: gdb -p PID; press Enter to go on")
    while not stop.is_set():
        if select.select([sys.stdin], [], [], 0.1)[0]:
            sys.stdin.readline()
            return


def _print_summary(run: Run, outcome: Outcome, tally: "_OutputCounter") -> None:
    session = run.loop.session
    speed = session.time_ns / NS_PER_S / tally.wall_s
    say(f"{outcome.status} at {format_s(session.time_ns)}, at {speed:.1f} times real time")
    for line in tally.lines():
        say(f"  {line}")
    if session.validator.refused:
        validator = session.validator
        warn(f"{validator.refused} inputs were refused; the last: {validator.last_refusal}")
    if session.time_ns:
        for line in _expectation_lines(session):
            say(f"  {line}")
    if outcome.status == "completed" and (events_left := session.events_left()):
        warn("; ".join(events_left))
    if loads := run.cpu_loads:
        each = ", ".join(f"{name} {load:.3f}" for name, load in loads.items())
        say(f"the stack's CPU time for a simulated second: {sum(loads.values()):.3f} s ({each})")


def _run_words(
    manifest: Path,
    running: RunArguments,
    ros_config: Path | None,
    input_bag: str | Path | None,
    plugins: Sequence[Path],
) -> list[str]:
    """Give the arguments of `fibril-sim` that make the same run, with no outputs."""
    launch = running.launch
    values = {
        "--duration": running.duration_s,
        "--seed": running.seed,
        "--ros-config": ros_config,
        "--input-bag": input_bag,
        "--launch": launch and shlex.join(launch.words),
        "--timeout": launch and launch.timeout_s,
    }
    words = [f"{option}={value}" for option, value in values.items() if value is not None]
    words += [f"--plugin={plugin}" for plugin in plugins]
    if running.until_met:
        words.append("--until-met")
    if launch and launch.settles is not None:
        words.append("--settle" if launch.settles else "--no-settle")
    return ["run", str(user_path(manifest).absolute()), *words]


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
        self._start_s = machine_time_s()
        self.wall_s = 1.0

    def note(self, frame: SimulationHostFrame) -> None:
        if not frame.session_time_ns:
            self._start_s = machine_time_s()
            return
        self.wall_s = machine_time_s() - self._start_s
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
        yield str(verdict) if verdict.expectation in decided else standing_line(verdict)


def standing_line(verdict: Verdict) -> str:
    """Describe an expectation that has had no verdict of its own."""
    so_far = f"{verdict.expectation} {'held throughout' if verdict.met else 'is undecided'}"
    return ": ".join(filter(None, (so_far, verdict.account)))
