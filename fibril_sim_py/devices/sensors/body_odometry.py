"""The `fibril_sim/body_odometry` device gives the true pose and twist of a frame."""

import numpy as np

from ...core.data.config import SensorConfig
from ...core.data.samples import BODY_ODOMETRY, OdometrySample
from ...core.data.time import NS_PER_S
from ...core.math import rotations
from ...core.physics.lookup import is_mocap
from ...core.physics.world_view import WorldView
from ...core.plugin.device import Device, DeviceContext


class BodyOdometryConfig(SensorConfig, frozen=True, kw_only=True):
    """With `planar`, it gives only x, y and yaw, and their rates."""

    planar: bool = False


class BodyOdometry(Device):
    """Measures a frame's pose in the world, and its twist in its own axes, without error."""

    config_type = BodyOdometryConfig
    outputs = (BODY_ODOMETRY,)

    def __init__(self, config: BodyOdometryConfig, context: DeviceContext) -> None:
        self._frame = context.frame
        self._is_planar = config.planar
        self._steps_per_s = NS_PER_S / context.timestep_ns
        # MuJoCo gives a mocap body no velocity, so its last two poses stand in for one.
        self._is_mocap = is_mocap(context.model, self._frame.body)
        if self._is_mocap:
            self._previous_pose = self._pose = context.world.pose(self._frame)
            context.watch(self._record_pose)

    def measure(self, world: WorldView) -> OdometrySample:
        sample = self._in_space(world)
        if not self._is_planar:
            return sample
        return OdometrySample(
            (*sample.position_m[:2], 0.0),
            rotations.from_yaw(rotations.yaw_of(sample.orientation_wxyz)),
            (*sample.linear_velocity_mps[:2], 0.0),
            (0.0, 0.0, sample.angular_velocity_radps[2]),
        )

    def _in_space(self, world: WorldView) -> OdometrySample:
        if not self._is_mocap:
            return OdometrySample(*world.pose(self._frame), *world.velocity(self._frame))
        step_back = self._pose.inverse() @ self._previous_pose
        twist = (step_back.xyz_m, rotations.difference(rotations.IDENTITY, step_back.quat_wxyz))
        linear, angular = np.multiply(twist, -self._steps_per_s)
        return OdometrySample(*self._pose, rotations.vec3(linear), rotations.vec3(angular))

    def _record_pose(self, world: WorldView) -> None:
        self._previous_pose = self._pose
        self._pose = world.pose(self._frame)
