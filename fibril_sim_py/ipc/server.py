"""Provides the public interface of an endpoint."""

from collections.abc import Iterable
from typing import Self

from ..core.data.contracts import DeviceOutput
from ..core.instance import SimulationInstance, session_of
from .endpoint import Endpoint


class SimulationServer:
    """Offers a simulation's devices to other processes, under a name.

    A runtime opens one for `runtime.server_name`. For an instance that you step yourself, open it
    by hand and `publish` the outputs.
    """

    def __init__(self, name: str, instance: SimulationInstance) -> None:
        self._endpoint = Endpoint(name, session_of(instance))

    def publish(self, outputs: Iterable[DeviceOutput]) -> None:
        """Send outputs to their receivers. This never blocks, whatever the clients do."""
        self._endpoint.publish(outputs)

    def close(self) -> None:
        self._endpoint.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
