"""The `fibril_sim/force_torque` device measures the wrench that a body's parent exerts on it."""

import mujoco
import numpy as np

from ...core.data.config import NonNegative, SensorConfig
from ...core.data.samples import FORCE_TORQUE, WrenchSample
from ...core.math import rotations
from ...core.math.rng import with_noise
from ...core.physics.lookup import subtree
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder, mount_name
from ...core.raycast.ray_fan import collides
from ...errors import BadInputError


class ForceTorqueConfig(SensorConfig, frozen=True, kw_only=True):
    """Sets the noise of a force-torque sensor. `reaction` reverses the sign of both readings."""

    force_noise_n: NonNegative = 0.0
    torque_noise_nm: NonNegative = 0.0
    reaction: bool = False


class ForceTorque(Device):
    """Reads MuJoCo's force and torque sensors at the mount, and adds noise."""

    config_type = ForceTorqueConfig
    declared_type = tuple[str, str]
    outputs = (FORCE_TORQUE,)

    @classmethod
    def declare(cls, config: ForceTorqueConfig, builder: ModelBuilder) -> tuple[str, str]:
        model = builder.model
        body = builder.names.frame(config.frame, "frame").body
        if not body:
            raise BadInputError("the world has no parent; name a link", "frame")
        is_below = np.isin(model.geom_bodyid, list(subtree(model, body)))
        if not (model.body_subtreemass[body] or collides(model)[is_below].any()):
            raise BadInputError(
                f'nothing hangs from "{config.frame}", so it would read zero; name the link that '
                "carries the tool, with a pose if need be",
                "frame",
            )
        names = builder.name("force"), builder.name("torque")
        kinds = mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE
        site = {"objtype": mujoco.mjtObj.mjOBJ_SITE, "objname": mount_name(builder.device_id)}
        for name, kind in zip(names, kinds, strict=True):
            builder.spec.add_sensor(name=name, type=kind, **site)
        return names

    def __init__(self, config: ForceTorqueConfig, context: DeviceContext) -> None:
        self._channels = [int(context.model.sensor(name).adr[0]) for name in context.declared]
        self._is_reaction = config.reaction
        self._noisy_force = with_noise(context.random("force"), config.force_noise_n)
        self._noisy_torque = with_noise(context.random("torque"), config.torque_noise_nm)

    def measure(self, world: WorldView) -> WrenchSample:
        force, torque = map(world.sensed_force, self._channels)
        if self._is_reaction:
            force, torque = (rotations.vec3(np.negative(v)) for v in (force, torque))
        return WrenchSample(self._noisy_force(force), self._noisy_torque(torque))
