"""Implements revision 1 of the step."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco

from ...core import transport
from ...core.data.contracts import DeviceOutputContract
from ...core.math.rotations import Transform
from ...core.physics import physics
from ...core.raycast import ray_fan
from ...core.step_implementation import StepImplementation
from ...model.compose import composition


class Physics(physics.Physics):
    """Steps the physics as revision 1 did, with no substeps."""

    splits_steps = False

    def __init__(self, model: mujoco.MjModel, initial_state: bytes) -> None:
        super().__init__(model, initial_state)
        self.can_coast = False

    def hold_boundary(self) -> None:
        """Do nothing: what a device saw while it actuated depended on who had looked before."""

    def advance(self, *arguments: Any, **keys: Any) -> None:
        super().advance(*arguments, **keys)
        self._last_step.forget()  # Accelerations and forces were a forecast of the next step.


class RayFan(ray_fan.RayFan):
    """Casts rays as revision 1 did, which rotated them with BLAS."""

    rolls_by_itself = False

    def cast(self, start: int, stop: int) -> None:
        stamp = self._prepare()
        axes = self._physics.data.site_xmat[self._frame.site].reshape(3, 3)
        self._directions[start:stop].dot(axes.T, self._in_world[start:stop])
        self.compiled.cast(stamp, start, stop, False)


class OutputTransport(transport.OutputTransport):
    """Transports a device's outputs, with only the last contract of each payload type."""

    def __init__(
        self, device_id: str, contracts: Sequence[DeviceOutputContract[Any]], *rest: Any
    ) -> None:
        last_of_each_type = {contract.payload_type: contract for contract in contracts}
        super().__init__(device_id, list(last_of_each_type.values()), *rest)


class Composition(composition.Composition):
    """Composes the model as revision 1 did, with no added defaults and no final model."""

    shares_assets = False

    @staticmethod
    def lifting(model: mujoco.MjModel, data: mujoco.MjData) -> Any:
        """Lift a robot out of any plane, even for a flex's contact with it."""
        return model.geom_type[data.contact.geom[:, 0]] == int(mujoco.mjtGeom.mjGEOM_PLANE)

    def with_defaults(self, mjcf: str, is_world: bool) -> str:
        return mjcf

    def finish(
        self, keyframe: str | None, mocap_poses: Mapping[str, Transform]
    ) -> tuple[mujoco.MjModel, bytes, None]:
        model, data = self.compile_additions(keyframe, mocap_poses)
        return model, physics.state_of(model, data), None


STEP = StepImplementation(revision=1, physics=Physics, rays=RayFan, transport=OutputTransport)
