"""Keeps an actor clear of robots: it steps aside where there is room, and otherwise waits."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...core.math.rotations import Vec3
from ...core.physics.geometry import boxes, is_ground
from ...core.physics.lookup import geoms_have_dofs
from ...core.physics.world_view import WorldView
from ...core.raycast.ray_fan import collides

if TYPE_CHECKING:
    import mujoco

LOOK_S = 0.05  # An actor looks around at least this often.
_AHEAD_M = 2.0  # It checks this much of its route, at points that are a stride apart.
_STRIDE_M = 0.2
_ASIDE_M = np.arange(-15, 16) / 10  # These are its lanes, by how far left of the route they are.
_FROM_WALLS_M = 0.05
_FLOOR_M = 0.05  # It walks over what is lower than this.


class RobotAvoidance:
    """Decides whether an actor may walk on, and how far beside its route it should be.

    `route` gives where the actor would be after a number of further metres. The actor stands at
    `offset_m` from that point, and `wanted_m` is the offset that it is moving to.
    """

    def __init__(self, body: int, gap_m: float, route: Callable[[float], Vec3]) -> None:
        self.may_walk = True
        self.offset_m = np.zeros(2)
        self.wanted_m = np.zeros(2)
        self._body = body
        self._gap_m = gap_m
        self._route = route

    def look(self, world: WorldView) -> None:
        """Update `may_walk` and `wanted_m` from the obstacles that are near now."""
        model, data = world.shapes()
        self._find_obstacles(model, data)
        if not self._is_movable.any() and not self.offset_m.any():
            self.may_walk = True
            self.wanted_m = np.zeros(2)
            return
        path = np.array([self._route(m)[:2] for m in np.arange(0, _AHEAD_M, _STRIDE_M).tolist()])
        x, y = path[1] - path[0]
        stride = path[:2] + self.offset_m
        now_m, soon_m = self._clearance_m(stride, movable=True)
        self.may_walk = bool(soon_m >= min(self._gap_m, now_m + 1e-9))
        # Fixed obstacles count only off the route. On it, the actor walks on whatever is there.
        if self.offset_m.any():
            wall_now_m, wall_soon_m = self._clearance_m(stride, movable=False)
            self.may_walk &= bool(wall_soon_m >= min(_FROM_WALLS_M, wall_now_m))
        self.wanted_m = self.offset_m
        if length_m := math.hypot(x, y):
            self._choose_lane(path, np.array([-y, x]) / length_m, min(self._gap_m, now_m))

    def step_aside(self, max_m: float) -> None:
        """Move the offset towards the wanted one, by at most `max_m`."""
        remaining_m = math.dist(self.wanted_m, self.offset_m)
        if remaining_m > max_m:
            self.offset_m = self.offset_m + (self.wanted_m - self.offset_m) * (max_m / remaining_m)
        else:
            self.offset_m = self.wanted_m

    def _choose_lane(
        self, path: NDArray[np.float64], left: NDArray[np.float64], min_gap_m: float
    ) -> None:
        """Aim for the free lane nearest to the route.

        Of two equal ones, take the right-hand one.
        """
        offsets = _ASIDE_M[:, np.newaxis] * left
        lanes = path + offsets[:, np.newaxis]
        shares = np.linspace(0.2, 1, 5)[:, np.newaxis]
        steps = path[0] + self.offset_m + (offsets - self.offset_m)[:, np.newaxis] * shares
        is_free = self._clearance_m(lanes[:, 1:], movable=True).min(axis=1) >= self._gap_m
        is_free &= self._clearance_m(steps, movable=True).min(axis=1) >= min_gap_m - 1e-9
        is_open = (
            self._clearance_m(np.hstack([lanes, steps]), movable=False).min(axis=1) >= _FROM_WALLS_M
        )
        is_free = is_free & (is_open | (_ASIDE_M == 0))
        if is_free.any():
            costs = np.abs(_ASIDE_M) + np.abs(offsets - self.offset_m).sum(axis=1) / 2
            self.wanted_m = offsets[np.where(is_free, costs, np.inf).argmin()]

    def _find_obstacles(self, model: "mujoco.MjModel", data: "mujoco.MjData") -> None:
        """Record the boxes of the shapes that are near the actor and at its height."""
        is_own = model.body_rootid[model.geom_bodyid] == self._body
        if is_own.any():
            lower, upper = boxes(model, data, is_own)
        else:
            lower = upper = data.xpos[[self._body]]
        here = data.xpos[self._body, :2]
        low_m = lower[:, 2].min()
        high_m = upper[:, 2].max()
        own = model.geom_aabb[is_own]
        apart = np.abs(data.geom_xpos[is_own, :2] - here).sum(axis=1)
        self._radius_m = float((apart + own[:, 3:5].max(axis=1)).max(initial=0))
        geoms = np.flatnonzero(collides(model) & ~is_own)
        lower, upper = boxes(model, data, geoms)
        reach_m = _AHEAD_M + _ASIDE_M[-1] + self._radius_m + self._gap_m
        is_near = ((lower[:, :2] < here + reach_m) & (upper[:, :2] > here - reach_m)).all(axis=1)
        is_near &= (upper[:, 2] > low_m + _FLOOR_M) & (lower[:, 2] < high_m)
        geoms = geoms[is_near & ~is_ground(model, data, geoms)]
        self._positions = data.geom_xpos[geoms]
        self._bounds = model.geom_aabb[geoms]
        self._axes = data.geom_xmat[geoms].reshape(-1, 3, 3)
        self._is_movable = geoms_have_dofs(model)[geoms]

    def _clearance_m(self, points: NDArray[np.float64], movable: bool) -> Any:
        """Give the distance from the actor's outline, at each point, to the nearest obstacle.

        `movable` selects the obstacles that forces can move, or else those that they cannot.
        """
        chosen = self._is_movable == movable
        apart = points[..., np.newaxis, :] - self._positions[chosen, :2]
        axes = self._axes[chosen]
        bounds = self._bounds[chosen]
        local = apart[..., :1] * axes[:, 0] + apart[..., 1:] * axes[:, 1]
        outside = np.maximum(np.abs(local - bounds[:, :3]) - bounds[:, 3:], 0)
        return (
            np.sqrt(np.square(outside).sum(axis=-1).min(axis=-1, initial=np.inf)) - self._radius_m
        )
