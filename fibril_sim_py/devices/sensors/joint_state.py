"""The `fibril_sim/joint_state` device reports the state of hinge and slide joints."""

import numpy as np

from ...core.data.config import Names, PeriodicConfig
from ...core.data.samples import JOINT_STATE, JointStateSample
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext
from ...errors import BadInputError


class JointStateConfig(PeriodicConfig, frozen=True, kw_only=True):
    """Sets which joints are reported. The default is every named hinge and slide."""

    joints: Names | None = None


class JointState(Device):
    """Measures the positions, velocities and actuator efforts of some joints."""

    config_type = JointStateConfig
    outputs = (JOINT_STATE,)

    def __init__(self, config: JointStateConfig, context: DeviceContext) -> None:
        named = [context.names.joint(name, "joints") for name in config.joints or ()]
        joints = named or context.names.joints()
        if not joints:
            raise BadInputError("the model has no named hinge or slide joint", "joints")
        self._names = tuple(joint.name for joint in joints)
        self._qpos = np.array([joint.qpos for joint in joints])
        self._dofs = np.array([joint.dof for joint in joints])

    def measure(self, world: WorldView) -> JointStateSample:
        return JointStateSample(
            self._names,
            tuple(world.qpos[self._qpos].tolist()),
            tuple(world.qvel[self._dofs].tolist()),
            tuple(world.actuator_efforts[self._dofs].tolist()),
        )
