"""One simulation, stepped by whoever owns it."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from .contracts import AdmittedInput, DeviceOutput, ExternalInput, ExternalInputContract, schema_of
from .episode import Episode
from .errors import InputRefusedError, SimulationError, unknown
from .expectation import Verdict
from .journal import Journal
from .mailbox import Mailbox
from .physics import Physics
from .plan import SimulationPlan
from .rays import mark_ray_targets
from .world import WorldView

MOST_UNDRAINED_OUTPUTS = 1_000_000
MOST_INPUT_BYTES = 1 << 20


class SimulationInstance:
    """The same plan, committed inputs and resets always give the same bytes.

    `enqueue` and `enqueue_stream` may be called from any thread; all else from one at a time.
    """

    def __init__(self, plan: SimulationPlan) -> None:
        self._plan = plan
        self._timestep_ns = plan.timestep_ns
        self._contracts = {device.id: device.kind.inputs for device in plan.devices}
        self._physics = Physics(plan.model, plan.initial_state)
        mark_ray_targets(self._physics.model)
        self._world = WorldView(self._physics)
        self._mailbox = Mailbox()
        self._journals: list[Journal] = []
        self._delivered: list[DeviceOutput] = []
        self._verdicts: list[Verdict] = []
        self._refusal_lock = threading.Lock()
        self._refused, self._last_refusal = 0, ""
        self._begin_episode(0)

    @property
    def plan(self) -> SimulationPlan:
        return self._plan

    @property
    def session_time_ns(self) -> int:
        """Simulated time since the instance was made. It never goes back."""
        return self._world.time_ns

    @property
    def episode_time_ns(self) -> int:
        """Simulated time since the last reset."""
        return self._world.episode_time_ns

    @property
    def refused_inputs(self) -> int:
        return self._refused

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        """The expectations decided so far, in all episodes."""
        return tuple(self._verdicts)

    def step(self) -> None:
        """Go from boundary t to t + dt. Raises `SimulationError` if the physics blows up."""
        episode, start_ns = self._episode, self._world.time_ns
        end_ns = start_ns + self._timestep_ns

        inputs = self._mailbox.commit(start_ns)
        if inputs:
            for journal in self._journals:
                journal.note_inputs(inputs)
        episode.actuate(inputs, start_ns)
        self._physics.advance(end_ns)
        self._world.time_ns = end_ns
        episode.acquire(end_ns)
        outputs = self._deliver(end_ns) if episode.in_flight.heap else ()
        for journal in self._journals:
            journal.note_step(outputs)

    def drain_device_outputs(self) -> tuple[DeviceOutput, ...]:
        """Take the outputs delivered since the last call, in order of delivery."""
        outputs = tuple(self._delivered)
        self._delivered.clear()
        return outputs

    def reset(self) -> None:
        """Begin a new episode from the initial state. SessionTime stays where it is."""
        self._physics.reset()
        self._begin_episode(self._episode.index + 1)
        for journal in self._journals:
            journal.note_reset()

    def enqueue(
        self,
        device: str,
        payload: object,
        schema: str | ExternalInputContract[Any] | None = None,
        *,
        due_time_ns: int | None = None,
    ) -> None:
        """Send a command, for the next step or a later SessionTime.

        The payload's type selects the schema. Raises `InputRefusedError`, and counts it, if the
        device cannot take the payload or the mailbox is full.
        """
        due_ns = self._world.time_ns if due_time_ns is None else int(due_time_ns)
        try:
            self._mailbox.put(self._admit(device, payload, schema, due_ns))
        except InputRefusedError as error:
            self._count_refusal(str(error))
            raise

    def enqueue_stream(self, inputs: Iterable[ExternalInput]) -> None:
        """Send inputs in order of due time, each read only when the one before is committed.

        A stream goes on through resets. An input that is refused is counted and passed over.
        """

        def admitted() -> Iterator[AdmittedInput]:
            for item in inputs:
                try:
                    yield self._admit(item.device, item.payload, item.schema, item.due_time_ns)
                except InputRefusedError as error:
                    self._count_refusal(str(error))

        self._mailbox.add_feed(admitted())

    def _begin_episode(self, index: int) -> None:
        start_ns = self._world.episode_start_ns = self._world.time_ns
        self._episode = Episode(self._plan, index, self._physics, self._world, self._verdicts)
        self._mailbox.restart(self._plan.script, start_ns)

    def _deliver(self, time_ns: int) -> list[DeviceOutput]:
        outputs = self._episode.in_flight.due(time_ns)
        self._delivered += outputs
        if len(self._delivered) > MOST_UNDRAINED_OUTPUTS:
            raise SimulationError(
                f"over {MOST_UNDRAINED_OUTPUTS} outputs are waiting; call drain_device_outputs()"
            )
        return outputs

    def _contract(
        self, device: str, payload: object, schema: str | ExternalInputContract[Any] | None
    ) -> ExternalInputContract[Any]:
        if device not in self._contracts:
            raise InputRefusedError(unknown("device", device, self._contracts))
        wanted = None if schema is None else schema_of(schema)
        for contract in self._contracts[device]:
            if contract.schema == wanted or (not wanted and type(payload) is contract.payload_type):
                return contract
        takes = " or ".join(contract.schema for contract in self._contracts[device]) or "no input"
        raise InputRefusedError(
            f'device "{device}" takes {takes}, not {wanted or type(payload).__name__}'
        )

    def _admit(
        self,
        device: str,
        payload: object,
        schema: str | ExternalInputContract[Any] | None,
        due_ns: int,
    ) -> AdmittedInput:
        contract = self._contract(device, payload, schema)
        try:
            # The device gets what the bytes say, so a replay of those bytes gives it the same.
            data = contract.encode(payload)
            if len(data) > MOST_INPUT_BYTES:
                raise InputRefusedError(f"an input may have {MOST_INPUT_BYTES} bytes at most")
            payload = contract.decode(data)
            self._episode.receivers[device].check(payload, False)
        except (TypeError, OverflowError, msgspec.MsgspecError, InputRefusedError) as error:
            raise InputRefusedError(f'device "{device}": {error}') from None
        return AdmittedInput(device, contract.schema, payload, due_ns, data)

    def _count_refusal(self, reason: str) -> None:
        with self._refusal_lock:
            self._refused += 1
            self._last_refusal = reason
