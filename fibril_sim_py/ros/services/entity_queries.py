"""Answers the queries of `simulation_interfaces` about entities.

The entities are the robots, the objects and the world's top-level bodies.
"""

import math
from typing import TYPE_CHECKING

import mujoco
import numpy as np
from simulation_interfaces.msg import Bounds, EntityState, Result

from ...core.data.time import NS_PER_S
from ...core.math import rotations
from ...core.physics.lookup import has_dofs, is_mocap
from ...core.physics.physics import Physics
from ...core.session import Session
from ...errors import BadInputError
from .name_filter import names_matching

if TYPE_CHECKING:
    from simulation_interfaces.msg import EntityFilters


class RequestError(Exception):
    """Ends a request with a result code other than OK."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Entities:
    """Finds entities and reads their state. Call it on the host's thread, between two steps."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._entity_manager = session.event_runner.entities

    def matching(self, filters: "EntityFilters") -> list[str]:
        """List the entities that pass the filters. Only names and spheres are supported."""
        bounds = filters.bounds
        if (
            filters.categories
            or filters.tags.tags
            or bounds.type not in (Bounds.TYPE_EMPTY, Bounds.TYPE_SPHERE)
        ):
            raise RequestError(Result.RESULT_FEATURE_UNSUPPORTED, "filter by name or by a sphere")
        try:
            names = names_matching(filters.filter, self._entity_manager.names())
        except BadInputError as error:
            raise RequestError(Result.RESULT_OPERATION_FAILED, f"bad filter: {error}") from None
        if bounds.type == Bounds.TYPE_EMPTY:
            return names
        if len(bounds.points) != 2:
            raise RequestError(Result.RESULT_OPERATION_FAILED, "a sphere has two points")
        centre = bounds.points[0]
        radius_m = bounds.points[1].x
        point = [centre.x, centre.y, centre.z]
        return [name for name in names if self._distance_m(name, point) <= radius_m]

    def state(self, name: str) -> EntityState:
        world = self._session.world
        physics = self._session.physics
        part = self._entity_manager.parts(name)[0]
        pose = self._entity_manager.pose(part)
        velocity, acceleration = self._motion(physics, part.body)
        state = EntityState()
        state.header.frame_id = "world"
        state.header.stamp.sec, state.header.stamp.nanosec = divmod(world.time_ns, NS_PER_S)
        quat = state.pose.orientation
        quat.w, quat.x, quat.y, quat.z = pose.quat_wxyz
        for field, values in (
            (state.pose.position, pose.xyz_m),
            (state.twist.angular, velocity[:3]),
            (state.twist.linear, velocity[3:]),
            (state.acceleration.angular, acceleration[:3]),
            (state.acceleration.linear, acceleration[3:]),
        ):
            field.x, field.y, field.z = rotations.vec3(values)
        return state

    def _motion(self, physics: Physics, body: int) -> np.ndarray:
        """Give a body's velocity and acceleration, each angular first, in the world's axes."""
        model = physics.model
        data = physics.data
        motion = np.zeros((2, 6))
        if has_dofs(model, body):
            physics.update_accelerations()
            mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, motion[0], 0)
            mujoco.mj_objectAcceleration(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, motion[1], 0)
            motion[1, 3:] += model.opt.gravity
        elif is_mocap(model, body):
            motion[:] = math.nan  # MuJoCo does not know, and zero would be false.
        return motion

    def _distance_m(self, name: str, point: list[float]) -> float:
        """Give the distance from a point to the nearest bounding box of an entity's shapes."""
        physics = self._session.physics
        body, geom = self._entity_manager.parts(name)[0]
        physics.update_poses()
        model = physics.model
        data = physics.data
        if geom < 0:
            own = model.body_rootid[model.geom_bodyid] == body
        else:
            own = np.arange(model.ngeom) == geom
        axes = data.geom_xmat[own].reshape(-1, 3, 3)
        boxes = model.geom_aabb[own]
        local = np.einsum("gij,gi->gj", axes, point - data.geom_xpos[own]) - boxes[:, :3]
        outside = np.linalg.norm(np.maximum(np.abs(local) - boxes[:, 3:], 0), axis=1)
        return float(outside.min()) if own.any() else math.dist(point, data.xpos[body])
