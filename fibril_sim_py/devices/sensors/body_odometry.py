"""The `fibril_sim/body_odometry` device gives the true pose and twist of a frame."""

import numpy as np

from ...core.data.config import SensorConfig
from ...core.data.samples import BODY_ODOMETRY, OdometrySample
from ...core.data.time import NS_PER_S
from ...core.math import rotations
from ...core.physics.lookup import is_mocap
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext


class BodyOdometry(Device):
    """Measures a frame's pose in the world, and its twist in its own axes, without error."""

    config_type = SensorConfig
    outputs = (BODY_ODOMETRY,)

    def __init__(self, config: SensorConfig, context: DeviceContext) -> None:
        self._frame = context.frame
        self._steps_per_s = NS_PER_S / context.timestep_ns
        # MuJoCo gives a mocap body no velocity, so its last two poses stand in for one.
        self._is_mocap = is_mocap(context.model, self._frame.body)
        if self._is_mocap:
            self._previous_pose = self._pose = context.world.pose(self._frame)
            context.watch(self._record_pose)

    def measure(self, world: WorldView) -> OdometrySample:
        if not self._is_mocap:
            return OdometrySample(*world.pose(self._frame), *world.velocity(self._frame))
        step_back = self._pose.inverse() @ self._previous_pose
        twist = (step_back.xyz_m, rotations.difference(rotations.IDENTITY, step_back.quat_wxyz))
        linear, angular = np.multiply(twist, -self._steps_per_s)
        return OdometrySample(*self._pose, rotations.vec3(linear), rotations.vec3(angular))

    def _record_pose(self, world: WorldView) -> None:
        self._previous_pose = self._pose
        self._pose = world.pose(self._frame)
