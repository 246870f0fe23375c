"""Defines what a device may read while it measures, and what it may write while it actuates."""

from collections.abc import Collection

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..math import rotations
from ..math.rotations import Transform, Vec3
from .geometry import contact_bodies
from .lookup import FrameId, has_dofs
from .physics import Physics


def _read_only(array: NDArray[np.float64]) -> NDArray[np.float64]:
    view = array.view()
    view.flags.writeable = False
    return view


class WorldView:
    """Gives read-only access to the world at one step boundary.

    All its values belong to that one instant.
    """

    def __init__(self, physics: Physics) -> None:
        self.time_ns = 0
        self.episode_start_ns = 0
        self.nominal_time_ns = 0  # When the sample that is being measured was due.
        self.qpos = _read_only(physics.device_data.qpos)
        self.qvel = _read_only(physics.device_data.qvel)
        self._physics = physics
        model = physics.model
        self._is_moving = [has_dofs(model, body) for body in range(model.nbody)]

    @property
    def episode_time_ns(self) -> int:
        return self.time_ns - self.episode_start_ns

    @property
    def sensordata(self) -> NDArray[np.float64]:
        self._physics.update_everything()
        return _read_only(self._physics.data.sensordata)

    @property
    def actuator_efforts(self) -> NDArray[np.float64]:
        """Give the actuators' force or torque on each degree of freedom, over the last step."""
        return _read_only(self._physics.efforts()[: len(self.qvel)])

    @property
    def bias_efforts(self) -> NDArray[np.float64]:
        """Give the effort that each degree of freedom needs against gravity and its motion.

        The forces of motion are the Coriolis and centrifugal ones.
        """
        self._physics.update_everything()
        return _read_only(self._physics.data.qfrc_bias[: len(self.qvel)])

    def is_there(self, frame: FrameId) -> bool:
        """Tell whether the frame's entity is present.

        An absent or removed entity keeps its last pose.
        """
        physics = self._physics
        if physics.absent_roots and physics.model.body_rootid[frame.body] in physics.absent_roots:
            return False
        return frame.geom not in physics.absent_geoms

    def pose(self, frame: FrameId) -> Transform:
        """Give the frame's pose in the world."""
        return Transform(*self._physics.stepper.pose(frame))

    def velocity(self, frame: FrameId) -> tuple[Vec3, Vec3]:
        """Give the frame's linear and angular velocity, in its own axes."""
        return self._physics.stepper.velocity(frame)

    def specific_force(self, frame: FrameId) -> Vec3:
        """Give what an ideal accelerometer reads over the last step, in the frame's own axes."""
        if not self._is_moving[frame.body]:
            # MuJoCo gives a welded body no acceleration, but its mount holds it against gravity.
            to_frame = rotations.invert(self.pose(frame).quat_wxyz)
            return rotations.rotate(to_frame, 0.0 - self._physics.model.opt.gravity)
        return self._physics.specific_force(frame)

    def sensed_force(self, channel: int) -> Vec3:
        """Give a force or torque sensor's three values, faster than `sensordata` does."""
        x, y, z = self._physics.sensed_force(channel)
        return x, y, z

    def penetration_m(self, bodies: Collection[int], others: Collection[int]) -> float | None:
        """Give the depth of the deepest contact between two sets of bodies, or None."""
        self._physics.update_contacts()
        contact = self._physics.data.contact
        pairs = contact_bodies(self._physics.model, self._physics.data).tolist()
        depths = [
            -distance
            for (a, b), distance in zip(pairs, contact.dist.tolist(), strict=True)
            if distance <= 0 and ((a in bodies and b in others) or (b in bodies and a in others))
        ]
        return max(depths, default=None)

    def shapes(self, with_contacts: bool = False) -> tuple[mujoco.MjModel, mujoco.MjData]:
        """Give the present model and data, with any spawned objects. A spawn replaces both."""
        if with_contacts:
            self._physics.update_contacts()
        else:
            self._physics.update_poses()
        return self._physics.model, self._physics.data


class Controls:
    """Holds the arrays of MjData that a device writes before a step.

    Quantities that MuJoCo derives from the state are left out: how fresh they are depends on which
    sensors were due, and a sensor must not change the trajectory.
    """

    def __init__(self, physics: Physics) -> None:
        data = physics.device_data
        self._physics = physics
        self.qpos: NDArray[np.float64] = data.qpos
        self.qvel: NDArray[np.float64] = data.qvel
        self.ctrl: NDArray[np.float64] = data.ctrl
        self.qfrc_applied: NDArray[np.float64] = data.qfrc_applied
        self.xfrc_applied: NDArray[np.float64] = data.xfrc_applied
        self.mocap_pos: NDArray[np.float64] = data.mocap_pos
        self.mocap_quat: NDArray[np.float64] = data.mocap_quat

    def move_surfaces(self, geoms: list[int], velocities_mps: NDArray[np.float64]) -> None:
        """Let the surfaces of some geoms move, each at a velocity in its own axes."""
        self._physics.model.flg_surfacevel = True
        self._physics.model.geom_surfacevel[geoms, :3] = velocities_mps

    def set_weld(self, name: str, pose: Transform | None) -> None:
        """Let a weld hold its second body at a pose in its first, or with None turn it off."""
        model = self._physics.model
        weld = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_EQUALITY, name)
        if weld >= 0:
            self._physics.data.eq_active[weld] = pose is not None
            if pose:
                model.eq_data[weld, :10] = (0, 0, 0, *pose.xyz_m, *pose.quat_wxyz)
