"""Defines the public classes through which users work with a session."""

from collections.abc import Iterable
from typing import Any

from ..errors import BadInputError
from .data.contracts import DeviceOutput, ExternalInput, ExternalInputContract
from .plan import SimulationPlan
from .plugin.expectation import Verdict
from .scenario_methods import ScenarioMethods
from .session import Session


class SimulationBase(ScenarioMethods):
    """Has the methods that an instance and a runtime both offer. Thread-safe."""

    def __init__(self, session: Session) -> None:
        self._session = session

    @property
    def plan(self) -> SimulationPlan:
        return self._session.plan

    @property
    def session_time_ns(self) -> int:
        """Give the simulated time since the start. It never goes back."""
        return self._session.world.time_ns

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
        self._session.validator.enqueue(device, payload, schema, due_time_ns)

    def enqueue_stream(self, inputs: Iterable[ExternalInput]) -> None:
        """Send inputs in order of due time, each read only when the one before is committed.

        A stream goes on through resets. An input that is refused is counted and passed over.
        """
        self._session.validator.enqueue_stream(inputs)


def session_of(face: SimulationBase) -> Session:
    """Give the session behind the instance or runtime that a user has handed to an adapter."""
    if not isinstance(face, SimulationBase):
        raise BadInputError(
            f"expected a SimulationInstance or a SimulationRuntime, got a {type(face).__name__}"
        )
    return face._session


class SimulationInstance(SimulationBase):
    """Runs a simulation that you step yourself, from one thread at a time."""

    def __init__(self, plan: SimulationPlan) -> None:
        super().__init__(Session(plan))

    @property
    def episode_time_ns(self) -> int:
        """Give the simulated time since the last reset."""
        return self._session.world.episode_time_ns

    @property
    def refused_inputs(self) -> int:
        """Give the number of inputs that have been refused."""
        return self._session.validator.refused

    @property
    def verdicts(self) -> tuple[Verdict, ...]:
        """Give the verdicts of the expectations that are decided so far, in all episodes."""
        return tuple(self._session.verdicts)

    @property
    def standings(self) -> tuple[Verdict, ...]:
        """Give each expectation's verdict as it stands in this episode.

        An undecided expectation counts as met if it has no deadline and its subject has been there.
        """
        return self._session.standings()

    def step(self) -> None:
        """Go from boundary t to t + dt. Raises `SimulationError` if the physics blows up."""
        self._session.step()

    def drain_device_outputs(self) -> tuple[DeviceOutput, ...]:
        """Take the outputs delivered since the last call, in order of delivery."""
        return self._session.drain()

    def reset(self) -> None:
        """Begin a new episode from the initial state. SessionTime stays where it is."""
        self._session.reset()


def instance_around(session: Session) -> SimulationInstance:
    """Wrap a session that one of our front ends has made in a `SimulationInstance`."""
    instance = SimulationInstance.__new__(SimulationInstance)
    SimulationBase.__init__(instance, session)
    return instance
