"""How a walker keeps clear of robots: it steps aside where there is room, and else waits."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.math.rotations import Vec3
from ...core.physics.geometry import boxes, is_ground
from ...core.physics.world_view import WorldView
from ...core.raycast.ray_fan import collides

LOOK_S = 0.05
_AHEAD_M, _STRIDE_M = 2.0, 0.2
_ASIDE_M = np.arange(-15, 16) / 10
_FROM_WALLS_M, _FLOOR_M = 0.05, 0.05


class RobotAvoidance:
    """`route` gives where the walker would be after so many more metres. It stands beside that."""

    def __init__(self, body: int, gap_m: float, route: Callable[[float], Vec3]) -> None:
        self.may_walk = True
        self.offset_m, self.wanted_m = np.zeros(2), np.zeros(2)
        self._body, self._gap_m, self._route = body, gap_m, route

    def look(self, world: WorldView) -> None:
        model, data = world.shapes()
        self._survey(model, data)
        if not self._is_loose.any() and not self.offset_m.any():
            self.may_walk, self.wanted_m = True, np.zeros(2)
            return
        path = np.array([self._route(m)[:2] for m in np.arange(0, _AHEAD_M, _STRIDE_M).tolist()])
        (x, y), here = path[1] - path[0], path[0] + self.offset_m
        now, soon = self._room_m(np.array([here, path[1] + self.offset_m]), True)
        self.may_walk = bool(soon >= min(self._gap_m, now + 1e-9))
        if self.offset_m.any():  # On its own route it keeps to that, whatever is fixed there.
            now_m, soon_m = self._room_m(np.array([here, path[1] + self.offset_m]), False)
            self.may_walk &= bool(soon_m >= min(_FROM_WALLS_M, now_m))
        self.wanted_m = self.offset_m
        if length_m := math.hypot(x, y):
            self._choose_a_lane(path, np.array([-y, x]) / length_m, min(self._gap_m, now))

    def step_aside(self, most_m: float) -> None:
        if (left_m := math.dist(self.wanted_m, self.offset_m)) > most_m:
            self.offset_m = self.offset_m + (self.wanted_m - self.offset_m) * (most_m / left_m)
        else:
            self.offset_m = self.wanted_m

    def _choose_a_lane(self, path: Any, left: Any, least_now_m: float) -> None:
        """The free one that is nearest to the route. Of two alike, it keeps to the right."""
        offsets = _ASIDE_M[:, np.newaxis] * left
        lanes = path + offsets[:, np.newaxis]
        shares = np.linspace(0.2, 1, 5)[:, np.newaxis]
        steps = path[0] + self.offset_m + (offsets - self.offset_m)[:, np.newaxis] * shares
        is_free = self._room_m(lanes[:, 1:], True).min(axis=1) >= self._gap_m
        is_free &= self._room_m(steps, True).min(axis=1) >= least_now_m - 1e-9
        is_open = self._room_m(np.hstack([lanes, steps]), False).min(axis=1) >= _FROM_WALLS_M
        if (is_free := is_free & (is_open | (_ASIDE_M == 0))).any():
            costs = np.abs(_ASIDE_M) + np.abs(offsets - self.offset_m).sum(axis=1) / 2
            self.wanted_m = offsets[np.where(is_free, costs, np.inf).argmin()]

    def _survey(self, model: Any, data: Any) -> None:
        """Notes the boxes of the shapes that are near, and at its height."""
        is_own = model.body_rootid[model.geom_bodyid] == self._body
        least, most = boxes(model, data, is_own) if is_own.any() else [data.xpos[[self._body]]] * 2
        here, low_m, high_m = data.xpos[self._body, :2], least[:, 2].min(), most[:, 2].max()
        own = model.geom_aabb[is_own]
        apart = np.abs(data.geom_xpos[is_own, :2] - here).sum(axis=1)
        self._radius_m = float((apart + own[:, 3:5].max(axis=1)).max(initial=0))
        geoms = np.flatnonzero(collides(model) & ~is_own)
        least, most = boxes(model, data, geoms)
        reach_m = _AHEAD_M + _ASIDE_M[-1] + self._radius_m + self._gap_m
        is_near = ((least[:, :2] < here + reach_m) & (most[:, :2] > here - reach_m)).all(axis=1)
        is_near &= (most[:, 2] > low_m + _FLOOR_M) & (least[:, 2] < high_m)
        geoms = geoms[is_near & ~is_ground(model, data, geoms)]
        self._places, self._bounds = data.geom_xpos[geoms], model.geom_aabb[geoms]
        self._axes = data.geom_xmat[geoms].reshape(-1, 3, 3)
        self._is_loose = model.body_dofnum[model.body_weldid[model.geom_bodyid[geoms]]] > 0

    def _room_m(self, points: Any, to_the_loose: bool) -> Any:
        """From its outline at each point, to what forces can move, or else to what they cannot."""
        chosen = self._is_loose == to_the_loose
        apart = points[..., np.newaxis, :] - self._places[chosen, :2]
        axes, bounds = self._axes[chosen], self._bounds[chosen]
        local = apart[..., :1] * axes[:, 0] + apart[..., 1:] * axes[:, 1]
        outside = np.maximum(np.abs(local - bounds[:, :3]) - bounds[:, 3:], 0)
        return (
            np.sqrt(np.square(outside).sum(axis=-1).min(axis=-1, initial=np.inf)) - self._radius_m
        )
