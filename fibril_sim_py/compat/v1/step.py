"""Revision 1 of the step."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core import transport
from ...core.data.contracts import DeviceOutputContract
from ...core.math.rotations import Transform
from ...core.physics import physics
from ...core.raycast import ray_fan
from ...core.step_implementation import StepImplementation
from ...model.compose import composition


class Physics(physics.Physics):
    def __init__(self, model: Any, initial_state: bytes) -> None:
        super().__init__(model, initial_state)
        self._substepper.dofs.clear()  # No step was split.

    def hold_boundary(self) -> None:
        """What a device saw while it actuated depended on who had looked before."""

    def advance(self, end_ns: int, wrenches: Any = None) -> None:
        super().advance(end_ns, wrenches)
        self._last_step.forget()  # Accelerations and forces were a forecast of the next step.


class RayFan(ray_fan.RayFan):
    @staticmethod
    def times_transposed(result: Any, first: Any, second: Any) -> None:
        first.dot(second.T, result)

    def speed_up(self) -> None:
        """The kernel does not turn its rays as BLAS does."""


class Link(transport.OutputTransport):
    def __init__(
        self, device_id: str, contracts: Sequence[DeviceOutputContract[Any]], *rest: Any
    ) -> None:
        last_of_each_type = {contract.payload_type: contract for contract in contracts}
        super().__init__(device_id, list(last_of_each_type.values()), *rest)


class Composition(composition.Composition):
    def with_defaults(self, mjcf: str, is_world: bool) -> str:
        return mjcf

    def finish(
        self, keyframe: str | None, mocap_poses: Mapping[str, Transform]
    ) -> tuple[Any, bytes, None]:
        model, data = self.compile_additions(keyframe, mocap_poses)
        return model, physics.state_of(model, data), None


RULES = StepImplementation(revision=1, physics=Physics, rays=RayFan, link=Link)
