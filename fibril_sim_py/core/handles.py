"""What our adapters need of a user's instance or runtime, and its user does not."""

from typing import Any, Protocol

from .contracts import ExternalInputContract
from .errors import BadInputError, InputRefusedError
from .instance import SimulationInstance
from .physics import WorldState


class _Runtime(Protocol):
    @property
    def _instance(self) -> SimulationInstance: ...


InputTarget = SimulationInstance | _Runtime


def instance_of(target: InputTarget) -> SimulationInstance:
    return target if isinstance(target, SimulationInstance) else target._instance


def check_route(
    instance: SimulationInstance, device: str, schema: str | ExternalInputContract[Any]
) -> None:
    try:
        instance._contract(device, None, schema)
    except InputRefusedError as error:
        raise BadInputError(str(error)) from None


def count_refusal(instance: SimulationInstance, reason: str) -> None:
    """Count a command that was refused before it could become a payload."""
    instance._count_refusal(reason)


def state_of(instance: SimulationInstance) -> WorldState:
    return instance._physics.state()
