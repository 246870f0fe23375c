"""Runs a trace again, and says whether it came out the same."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import msgspec
from msgspec import Struct, structs

from ..core.data.contracts import AdmittedInput
from ..core.data.events import WORLD
from ..core.data.stack_records import StackRecord
from ..core.data.time import NEVER_NS, NS_PER_S, format_s
from ..core.frames import FramePolicy, SimulationHostFrame
from ..core.loop import RecordSource, StepLoop
from ..core.outcome import Outcome, decide_outcome
from ..core.plan import SimulationPlan
from ..core.plugin.expectation import Verdict
from ..core.session import NO_CONSUMERS, Connections, Session
from ..core.trace_records import Commit
from ..errors import BadInputError, SimulationError, counted
from ..files.reading import user_path
from ..files.yaml_document import Document
from ..manifest.includes import has_no_world, read_manifest
from ..manifest.loader import load_plan
from ..manifest.local_plugins import add_plugins
from ..manifest.parse.manifest import parse_manifest
from .caveats import FIRST_RELEASE_AND_BLAS, caveats
from .compare import Difference
from .digest_checker import DigestChecker
from .follower import TraceFollower
from .format import Received
from .reader import Trace
from .restore import restore_plan, step_revision
from .stack_side import RecordedStack
from .summary import summarise
from .trajectory_comparison import TrajectoryComparison

# These begin the message of a failure that the simulation alone causes, as the labels of the
# manifest do. A message lists all other reasons before these.
_SIMULATION_FAILURES = ("an event ", "the physics blew up", "MuJoCo failed", "the step after")
# A file may have moved, so the model's hash stands for the keys that say how to read it.
_KEYS_OF_FILES = ("path", "map", "xacro_args")


class ReplayResult(Struct, frozen=True, kw_only=True):
    """Tells how a replay went, and whether it matched its trace.

    `outcome` and `message` are the recorded run's; `fault` and `verdicts` are the replay's.
    `drift_m` is the furthest that any body came from its recorded place, where that is known.
    """

    steps: int
    session_time_ns: int
    difference: Difference | None
    cut_short: bool
    outcome: str | None
    message: str
    fault: str | None
    verdicts: tuple[Verdict, ...]
    warnings: tuple[str, ...]
    drift_m: float | None = None
    standings: tuple[Verdict, ...] = ()  # These are of all expectations, decided or not.

    @property
    def identical(self) -> bool:
        return self.difference is None


def _numbered_events(trace: Trace, numbers: Collection[int]) -> set[Commit]:
    """Give the events that have these numbers. They count from 1, as `trace info` lists them."""
    events = (r for r in trace.records() if isinstance(r, Commit) and r.device == WORLD)
    found = set()
    count = 0
    for count, commit in enumerate(events, 1):
        if count in numbers:
            found.add(commit)
    if missing := [number for number in numbers if not 1 <= number <= count]:
        raise BadInputError(
            f"there is no event {missing[0]}; the trace has {counted(count, 'event')}"
        )
    return found


def _is_only_a_scenario(document: Document, trace: Trace) -> bool:
    """Tell whether a manifest leaves the world and its robots to the trace."""
    return (
        has_no_world(document)
        and not document.data.get("devices")
        and not has_no_world(trace.manifest())
    )


def _simulated(plan: SimulationPlan) -> tuple[object, ...]:
    """Give all of a plan that decides what a stack gets to see."""
    manifest = msgspec.msgpack.decode(plan.manifest)
    parts = (manifest.get(key) for key in ("devices", "events", "inputs", "physics"))
    entries = [
        {key: value for key, value in entry.items() if key not in _KEYS_OF_FILES}
        for entry in (manifest.get("model") or {}, *manifest["robots"], *manifest["objects"])
    ]
    files = plan.provenance.model_hash, sorted(plan.source.device_files.values())
    return files, plan.timestep_ns, plan.model.geom_size.tobytes(), entries, *parts


class ReplayPlan:
    """Pairs a trace with the plan that it is played on: its own, or a changed manifest's."""

    def __init__(
        self,
        trace: Trace,
        manifest: str | os.PathLike[str] | None = None,
        skip_events: Collection[int] = (),
    ) -> None:
        self.trace = trace
        self.has_own_events = manifest is not None
        self.is_changed = self.has_own_events or bool(skip_events)
        self.skipped = _numbered_events(trace, skip_events) if skip_events else set()
        scenario = read_manifest(user_path(manifest)) if manifest is not None else None
        self.plan: SimulationPlan
        if manifest is not None and scenario and not _is_only_a_scenario(scenario, trace):
            self.plan = load_plan(manifest, seed=trace.provenance.seed)
        else:
            self.plan = restore_plan(trace, scenario)
        trace.check_has_steps()
        self.warnings = caveats(trace, self.plan)

    def ros_config(self) -> Document | None:
        """Give the recorded ROS config.

        A device that a changed manifest adds gets its default bridge.
        """
        document = self.trace.ros_config()
        if not (document and self.is_changed and isinstance(document.data, dict)):
            return document
        recorded = {entry.id for entry in parse_manifest(self.trace.manifest()).devices}
        if all(device.id in recorded for device in self.plan.devices):
            return document
        return Document(document.name, document.data | {"default_bridges": True}, document.lines)

    def length_ns(self) -> int:
        return summarise(self.trace).steps * self.trace.timestep_ns

    def check_can_be_judged(self) -> None:
        """Refuse a changed manifest whose mission has other steps."""
        if not (self.is_changed and self.plan.expectations):
            return
        recorded = parse_manifest(self.trace.manifest()).mission
        for index, step in enumerate(self.plan.mission):
            if index >= len(recorded) or not step.config.does_as(recorded[index]):
                raise BadInputError(
                    f"{step.place}the recorded mission did not have this step and result, and "
                    "a replay sends nothing; add --launch to run your stack"
                )

    def stale_judges(self) -> list[str]:
        """Say that what the stack said cannot be judged, if the simulation itself has changed."""
        labels = [planned.label for planned in self.plan.expectations if planned.reads_stack]
        if not (labels and self.is_changed):
            return []
        if not self.skipped and _simulated(self.plan) == _simulated(restore_plan(self.trace, None)):
            return []
        return [
            f"the simulation has changed, so the recorded stack cannot answer for "
            f"{', '.join(labels)}; add --launch to run your stack"
        ]

    def check_was_judged(self, result: ReplayResult) -> None:
        """Refuse a changed manifest with a goal that still had time when the trace ended."""
        if self.is_changed and not result.fault and result.session_time_ns >= self.length_ns():
            decided = [verdict.expectation for verdict in result.verdicts]
            self.plan.check_duration(self.length_ns() / NS_PER_S, "use fibril-sim run", decided)


class Replay:
    """Makes a session and a loop that follow a trace. Every replay is put together here.

    With `live_from_ns` it fast-forwards to that time, and the loop is live from there. With
    `compares`, a changed manifest has the recorded one played beside it. `tap` takes the records of
    a new trace. `on_received` gets each recorded ROS command, `on_stack_record` all else that the
    stack said, and `on_inputs` each step's inputs.
    """

    def __init__(
        self,
        setup: ReplayPlan,
        connections: Connections = NO_CONSUMERS,
        policy: FramePolicy | None = None,
        *,
        live_from_ns: int = 0,
        compares: bool = False,
        tap: Callable[[Session], RecordSource] | None = None,
        on_received: Callable[[Received], None] = lambda record: None,
        on_stack_record: Callable[[StackRecord], None] | None = None,
        on_inputs: Callable[[Sequence[AdmittedInput]], None] = lambda inputs: None,
    ) -> None:
        trace = setup.trace
        if live_from_ns and live_from_ns > (length_ns := setup.length_ns()):
            raise BadInputError(
                f"live_from_s is past the end of {trace.path}, at {format_s(length_ns)}"
            )
        self.is_playing = True
        self.is_fast_forwarding = bool(live_from_ns)
        self._setup = setup
        self._live_from_ns = live_from_ns
        self._on_inputs = on_inputs
        self._on_stack_record = on_stack_record
        self._is_stack_read = setup.plan.reads_stack
        is_stack_wanted = on_stack_record or self._is_stack_read
        self._stack = RecordedStack(trace, setup.plan.topics) if is_stack_wanted else None
        self._skipped_payloads = {commit.payload for commit in setup.skipped if commit.scripted}
        session = Session(setup.plan, connections, replay=self)
        self.loop = StepLoop(session, policy, tap(session) if tap else None)
        self._checker = None if setup.is_changed else DigestChecker(trace, session)
        self._follower = TraceFollower(
            trace, session, self._checker, self._should_play, on_received
        )
        self._comparison: TrajectoryComparison | None = None
        if compares and setup.is_changed:
            self._comparison = TrajectoryComparison(Replay(ReplayPlan(trace)).loop, session)
            self.loop.step_watchers.append(self._comparison.observe)

    @property
    def divergence(self) -> str:
        """Say where the replay diverged, and how far it drifted.

        This is empty while the replay is identical, and on a changed manifest.
        """
        if not (self._checker and self._checker.difference):
            return ""
        return f"the replay diverged at {self._checker.difference}; {self._checker.drift}"

    def next_inputs(self) -> Sequence[AdmittedInput] | None:
        """Make any reset that is due, and give the next step's inputs, or None after the last."""
        if self._stack:
            self._play_stack(self._stack)
        if inputs := self._follower.next_inputs():
            self._on_inputs(inputs)
        return inputs

    def keeps(self, item: AdmittedInput) -> bool:
        """Tell whether an input that is not from the trace takes effect.

        Only a changed manifest's own events do, except for those that are to be skipped.
        """
        is_own_event = self._setup.has_own_events and item.device == WORLD
        return is_own_event and item.data not in self._skipped_payloads

    def fast_forward(self) -> bool:
        """Advance a little towards `live_from_ns`, and tell whether there is further to go."""
        self.loop.advance(self._live_from_ns)
        if self.loop.session.time_ns >= self._live_from_ns:
            self._leave()
            self.is_fast_forwarding = False
        return self.is_fast_forwarding

    def play(
        self, is_stopped: Callable[[], bool] = lambda: False, until_ns: int = NEVER_NS
    ) -> None:
        """Play to the end of the trace, or to `until_ns`.

        A step that fails also ends the replay, and is part of the result.
        """
        try:
            if not self.loop.fault:
                self.loop.run(until_ns, is_stopped)
        except SimulationError as error:
            if error is not self.loop.fault:
                raise

    def result(self) -> ReplayResult:
        """Give the result of the replay. Call this after the loop has made its last step."""
        self._leave()
        loop = self.loop
        checker = self._checker
        end = self._follower.end
        warnings = list(self._setup.warnings)
        if self.divergence and step_revision(self._setup.trace) == 1:
            warnings.append(FIRST_RELEASE_AND_BLAS)
        difference = checker.difference if checker else None
        return ReplayResult(
            steps=loop.session.time_ns // loop.session.plan.timestep_ns,
            session_time_ns=loop.session.time_ns,
            difference=self._comparison.result() if self._comparison else difference,
            cut_short=loop.finished and end is None,
            outcome=end.outcome if end else None,
            message=end.message if end else "",
            fault=str(loop.fault) if loop.fault else None,
            verdicts=tuple(loop.session.verdicts),
            warnings=tuple(warnings),
            standings=loop.session.standings(),
            drift_m=checker.drift.distance_m if checker else None,
        )

    def outcome(self, stopped: bool) -> Outcome:
        """Give the outcome of the replay. Call this after `result`.

        A replay that repeats a failed run faithfully has succeeded.
        """
        if self.divergence:
            return decide_outcome(fault=self.divergence)
        if self._setup.is_changed or self._live_from_ns:
            return self.loop.session.outcome(
                self.loop.fault,
                stopped,
                [*self._setup.stale_judges(), *self._unreplayable_failures()],
            )
        return decide_outcome(stopped=stopped)

    def _unreplayable_failures(self) -> list[str]:
        """Give the recorded failure, if a replay cannot show that a change cures it.

        That is so for a failure that lay in the stack, or in a test's code.
        """
        end = self._follower.end
        if self._live_from_ns or not end or end.outcome != "failed":
            return []
        recorded = parse_manifest(self._setup.trace.manifest())
        entries: tuple[Any, ...] = (*recorded.expect, *recorded.events, *recorded.mission)
        labels = ["expect[", "events[", "mission[", *(f"{e.id} " for e in entries if e.id)]
        if end.message.removeprefix("AssertionError: ").startswith(
            (*_SIMULATION_FAILURES, *labels)
        ):
            return []
        return [f"a replay runs none of your code, so it cannot show a cure for: {end.message}"]

    def _play_stack(self, stack: RecordedStack) -> None:
        session = self.loop.session
        for record in stack.take(session.time_ns // self._setup.trace.timestep_ns):
            if self._is_stack_read:
                session.stack.put(record)
            if self._on_stack_record:
                self._on_stack_record(structs.replace(record, step=session.steps))

    def _should_play(self, event: Commit) -> bool:
        """Tell whether a recorded event is played.

        A changed manifest's events take the place of those that were scripted.
        """
        return event not in self._setup.skipped and not (
            event.scripted and self._setup.has_own_events
        )

    def _leave(self) -> None:
        """Stop following the trace, and check the last steps."""
        if self.is_playing:
            self.is_playing = False
            self._follower.leave(self.loop.fault)


def replay(
    trace: str | os.PathLike[str],
    *,
    manifest: str | os.PathLike[str] | None = None,
    on_frame: Callable[[SimulationHostFrame], object] | None = None,
    skip_events: Collection[int] = (),
    plugins: Iterable[Any] = (),
) -> ReplayResult:
    """Re-simulate a trace to its end, and check its digests.

    With `manifest`, the recorded commands drive that in its place, and `difference` is where the
    trajectory first departs.
    """
    add_plugins(plugins)
    setup = ReplayPlan(Trace(trace), manifest, skip_events)
    setup.check_can_be_judged()
    run = Replay(setup, Connections() if on_frame else NO_CONSUMERS, compares=True)
    loop = run.loop
    if on_frame:
        loop.listeners.append(on_frame)
    loop.begin()
    try:
        run.play()
    finally:
        loop.end()
    result = run.result()
    setup.check_was_judged(result)
    return structs.replace(result, warnings=(*result.warnings, *setup.stale_judges()))
