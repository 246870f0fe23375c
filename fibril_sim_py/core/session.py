"""Runs one simulation from its first step to its last. The public classes wrap a session."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from ..errors import InputRefusedError, SimulationError
from .compiled import StateDigest
from .data.contracts import AdmittedInput, DeviceOutput
from .data.events import VERBS, WORLD, Event, as_input
from .outcome import Outcome, decide_outcome
from .physics.snapshot import Snapshot, take_snapshot
from .plan import SimulationPlan
from .plugin.expectation import Verdict
from .plugin.stack_view import StackView
from .raycast.ray_fan import mark_ray_targets
from .scenario.event_runner import EventRunner
from .step.episode import Episode
from .step.input_validator import InputValidator
from .step.mailbox import Mailbox
from .step.sensor_worker import SensorWorker

MAX_UNDRAINED_OUTPUTS = 1_000_000
MAX_UNDRAINED_BYTES = 8 << 30


class Connections(NamedTuple):
    """Holds the callbacks that connect a session to its front end.

    `has_consumer(device, part)` says whether anybody takes that part of a device's samples, so that
    a costly one can be left out. `between_steps(function)` runs a function where it may touch the
    session, and gives its result. `on_input` is called whenever a live command has arrived.
    """

    has_consumer: Callable[[str, str], bool] = lambda device, part: True
    between_steps: Callable[[Callable[[], Any]], Any] = lambda function: function()
    on_input: Callable[[], None] | None = None


NO_CONSUMERS = Connections(has_consumer=lambda device, part: False)


class ReplaySource(Protocol):
    """Gives a session its inputs from a trace, in place of the mailbox."""

    @property
    def is_playing(self) -> bool:
        """Tell whether the trace still decides the inputs."""

    @property
    def is_fast_forwarding(self) -> bool:
        """Tell whether the replay is on its way to a time from which the session is live."""

    def next_inputs(self) -> Sequence[AdmittedInput] | None:
        """Make any reset that is due, and give the next step's inputs, or None after the last."""

    def keeps(self, item: AdmittedInput) -> bool:
        """Tell whether an input of the session's own script happens beside the recorded ones."""


class SessionObserver(Protocol):
    """Gets told of everything that a trace must hold, as it happens."""

    @property
    def state_digest(self) -> StateDigest | None:
        """Give the digest to which steps add their state while they coast."""

    @property
    def steps_to_spare(self) -> int:
        """Give how many steps it can be told of by `note_coasted`, before it needs `note_step`."""

    def note_coasted(self, steps: int) -> None:
        """Take steps that had no outputs."""

    def note_inputs(self, inputs: Sequence[AdmittedInput]) -> None: ...

    def note_step(self, outputs: Sequence[DeviceOutput]) -> None: ...

    def note_fault(self, fault: BaseException) -> None: ...

    def note_reset(self) -> None: ...


class Session:
    """Owns the physics, devices and expectations of one simulation, and steps them.

    The same plan, committed inputs and resets always give the same bytes.

    One thread at a time steps it. Other threads use `validator` for commands, and `between_steps`
    for everything else.
    """

    def __init__(
        self,
        plan: SimulationPlan,
        connections: Connections = Connections(),
        *,
        replay: ReplaySource | None = None,
    ) -> None:
        self.plan = plan
        self.replay = replay
        self.between_steps = connections.between_steps
        self.physics = plan.step_implementation.physics(plan.model, plan.initial_state)
        mark_ray_targets(self.physics.model)
        self.world = plan.step_implementation.world(self.physics)
        self.mailbox = Mailbox(connections.on_input)
        self.validator = InputValidator(plan, self.mailbox, self.world)
        self.stack = StackView(plan.stack, plan.topics)
        self.observers: list[SessionObserver] = []
        self.verdicts: list[Verdict] = []
        self.delivered: list[DeviceOutput] = []
        self.delivered_bytes = 0
        self.sensor_worker = SensorWorker(plan.model, plan.initial_state, connections.has_consumer)
        self.event_runner = EventRunner(plan, self.physics, self.world, self.mailbox)
        self.last_event_ns = -1
        self._timestep_ns = plan.timestep_ns
        self._live_event_numbers = itertools.count()
        self._begin_episode(0)
        self._earlier_undecided = self.episode.evaluator.undecided(0)
        self._earlier_misses: list[Verdict] = []

    @property
    def time_ns(self) -> int:
        return self.world.time_ns

    @property
    def steps(self) -> int:
        """Count the steps that are complete."""
        return self.world.time_ns // self._timestep_ns

    @property
    def is_replaying(self) -> bool:
        """Tell whether a trace decides the inputs, the events and the resets."""
        return self.replay is not None and self.replay.is_playing

    @property
    def is_fast_forwarding(self) -> bool:
        """Tell whether outputs are discarded, since a replay is on its way to a later time."""
        return self.replay is not None and self.replay.is_fast_forwarding

    def step(self, recorded: Sequence[AdmittedInput] | None = None, until_ns: int = 0) -> None:
        """Go from boundary t to t + dt. `recorded` inputs take the place of those that are due.

        With `until_ns`, it goes on to the first boundary that has work for Python, or reaches that
        time. The result is that of as many single steps.
        """
        episode = self.episode
        world = self.world
        start_ns = world.time_ns
        step_ns = self._timestep_ns

        inputs = self.mailbox.commit(start_ns) if start_ns >= self.mailbox.next_due_ns else ()
        if recorded is not None and self.replay:
            inputs = [*filter(self.replay.keeps, inputs), *recorded] if inputs else recorded
        try:
            commands = self._commit(inputs, start_ns) if inputs else inputs
            idle_until_ns = episode.actuate(commands, start_ns)
            if idle_until_ns < until_ns:  # A call of `min` would show in the speed of a run.
                until_ns = idle_until_ns
            if self.mailbox.next_due_ns < until_ns:
                until_ns = self.mailbox.next_due_ns
            if self.event_runner.is_busy:
                self.event_runner.advance(start_ns + step_ns, episode.servos)
                self.physics.stepper.cast_due(episode.scans.compiled(), start_ns + step_ns)
            elif until_ns > start_ns + step_ns and self.physics.can_coast:
                self._coast((until_ns - start_ns - 1) // step_ns + 1)
            else:
                self.physics.advance(start_ns, step_ns, episode.servos, episode.scans.compiled())
            world.time_ns += step_ns
            episode.acquire(world.time_ns)
            in_flight = episode.in_flight
            outputs = self._deliver(world.time_ns) if in_flight.ready or in_flight.heap else ()
            for observer in self.observers:
                observer.note_step(outputs)
        except BaseException as fault:
            for observer in tuple(self.observers):  # A fault may close one.
                observer.note_fault(fault)
            raise

    def request_event(self, verb: str, keys: Any, is_trusted: bool = True) -> None:
        """Make an event from its keys, and carry it out at the next boundary. Thread-safe."""
        has_file = self.event_runner.entities.recompiler.has_file
        salt = str(next(self._live_event_numbers))
        event = self.plan.scenario.event(verb, keys, salt, has_file, is_trusted)
        self.between_steps(lambda: self.commit_live(event))

    def commit_live(self, event: Event) -> None:
        """Carry out an event that is not scripted. It is refused while a trace is playing."""
        if self.is_replaying:
            raise InputRefusedError("a trace is being played, and it decides the events")
        self.commit_event(as_input(event, self.time_ns, scripted=False))

    def commit_event(self, item: AdmittedInput) -> None:
        """Carry out an event at once, even in a pause. A refused event leaves no record."""
        self.event_runner.carry_out(item.payload)
        self.last_event_ns = self.time_ns
        for observer in self.observers:
            observer.note_inputs([item])

    def standings(self) -> tuple[Verdict, ...]:
        """Give each expectation's verdict as it stands in this episode."""
        return self.episode.evaluator.standings(self.world.episode_time_ns)

    def reset(self) -> None:
        """End this episode, keep its misses, and begin a new one from the initial state."""
        self._earlier_undecided = self._undecided()
        self._earlier_misses = self.misses()
        self.event_runner.tracker.end_episode(self.world.episode_time_ns)
        self.last_event_ns = -1
        self.episode.abandon()
        self.physics.reset()
        self._begin_episode(self.episode.index + 1)
        for observer in self.observers:
            observer.note_reset()

    def misses(self) -> list[Verdict]:
        """Give the verdicts of everything that has been missed, in every episode."""
        time_ns = self.world.episode_time_ns
        return self._earlier_misses + (self.episode.evaluator.misses(time_ns) if time_ns else [])

    def events_left(self) -> list[str]:
        """Name the manifest's events that have never happened, and are not optional."""
        met = self.episode.evaluator.met_ns
        return self.event_runner.tracker.never_happened(self.world.episode_time_ns, met)

    def untested(self) -> list[str]:
        """Name the undecided expectations and the events that a run ending here never reached.

        A plan without expectations tests nothing, so the list is then empty.
        """
        return self._undecided() + self.events_left() if self.plan.expectations else []

    def outcome(
        self,
        fault: BaseException | str | None = None,
        stopped: bool = False,
        absences: Sequence[str] = (),
    ) -> Outcome:
        """Decide the outcome of a run that ends here."""
        return decide_outcome(
            fault=fault,
            absences=absences,
            misses=self.misses(),
            untested=self.untested(),
            stopped=stopped,
        )

    def drain(self) -> tuple[DeviceOutput, ...]:
        """Take the outputs that have been delivered since the last call."""
        outputs = tuple(self.delivered)
        self.delivered.clear()
        self.delivered_bytes = 0
        return outputs

    def snapshot(self) -> Snapshot:
        return take_snapshot(self.physics, self.world)

    def _undecided(self) -> list[str]:
        """Name the undecided expectations of the last episode that has made a step."""
        time_ns = self.world.episode_time_ns
        return self.episode.evaluator.undecided(time_ns) if time_ns else self._earlier_undecided

    def _begin_episode(self, index: int) -> None:
        start_ns = self.world.episode_start_ns = self.world.time_ns
        self.episode = Episode(
            self.plan,
            index,
            self.physics,
            self.world,
            self.sensor_worker,
            self.stack,
            self.verdicts,
        )
        self.validator.receivers = self.episode.receivers
        self.mailbox.restart(self.plan.script, start_ns)
        self.event_runner.begin(self.episode)

    def _coast(self, steps: int) -> None:
        """Make up to this many steps at once, and account for all but the last."""
        digests: tuple[StateDigest, ...] = ()
        for observer in self.observers:
            steps = min(steps, observer.steps_to_spare + 1)
            if observer.state_digest:
                digests += (observer.state_digest,)
        episode = self.episode
        step_ns = self._timestep_ns
        fans = episode.scans.compiled()
        self.physics.stepper.coasted = 0  # Ctrl-C may come before the first step.
        try:
            self.physics.advance(self.world.time_ns, step_ns, episode.servos, fans, steps, digests)
        finally:
            coasted = self.physics.stepper.coasted
            self.world.time_ns += coasted * step_ns
            for observer in self.observers if coasted else ():
                observer.note_coasted(coasted)

    def _commit(self, inputs: Sequence[AdmittedInput], time_ns: int) -> list[AdmittedInput]:
        """Carry out the events among the inputs, then give the commands that reach devices."""
        commands = []
        for item in inputs:
            if item.device != WORLD:
                commands.append(item)
                continue
            try:
                self.commit_event(item)
            except InputRefusedError as error:
                what = f"{VERBS[type(item.payload)]} could not happen: {error}"
                self.episode.evaluator.note_refused_event(
                    item.id or "an event", what, self.world.episode_time_ns
                )
        for observer in self.observers:
            observer.note_inputs(commands)
        reaching = []
        for item in commands:
            if item.device in self.event_runner.switchboard.inactive:
                self.episode.receivers[item.device].refuse(item.payload)
            elif self.event_runner.faults.accepts_commands(item.device, time_ns):
                reaching.append(item)
        return reaching

    def _deliver(self, time_ns: int) -> list[DeviceOutput]:
        outputs, size = self.episode.in_flight.due(time_ns)
        self.delivered += outputs
        self.delivered_bytes += size
        if (
            len(self.delivered) > MAX_UNDRAINED_OUTPUTS
            or self.delivered_bytes > MAX_UNDRAINED_BYTES
        ):
            raise SimulationError(
                f"over {MAX_UNDRAINED_OUTPUTS} outputs, or {MAX_UNDRAINED_BYTES >> 20} MiB of "
                "them, are waiting; call drain_device_outputs()"
            )
        return outputs
