"""Tracks how near two sets of shapes have come to each other."""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..core.physics.geometry import Corners, boxes, extent_m, gaps_m, geom_name, is_fixed, is_ground
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Margin
from ..core.raycast.ray_fan import collides
from .feet import FLOOR_M, is_mounted
from .sides import Mask, Sides

_MIN_ERROR_M = 0.002
_ERROR_SHARE = 0.02
_ROUNDING_M = 1e-6


class Approach(NamedTuple):
    """Holds the distance between two named things. It is negative by how deep they overlap."""

    distance_m: float = math.inf
    bodies: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: mujoco.MjModel, distance_m: float, geom: int, other: int) -> "Approach":
        return cls(float(distance_m), (geom_name(model, geom), geom_name(model, other)))


def _largest(values: NDArray[np.float64]) -> float:
    """Give the largest magnitude. For a few numbers, `argmax` is far quicker than `max`."""
    sizes = np.abs(values)
    return sizes.item(sizes.argmax()) if sizes.size else 0.0


class _Boxes:
    """Keeps the boxes of some geoms. Those of fixed geoms are made only once."""

    def __init__(
        self, model: mujoco.MjModel, data: mujoco.MjData, geoms: NDArray[np.intp], fixed: Mask
    ) -> None:
        self.geoms = geoms
        self.corners = boxes(model, data, geoms)
        self.is_ground = is_ground(model, data, geoms)
        self.fixed_tops_m = np.where(fixed, self.corners[1][:, 2], math.inf)
        self.sorted_tops_m = sorted(self.fixed_tops_m[~self.is_ground].tolist())
        self._moving = np.flatnonzero(~fixed)

    def update(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        if len(rows := self._moving):
            self.corners[0][rows], self.corners[1][rows] = boxes(model, data, self.geoms[rows])
            self.is_ground[rows] = is_ground(model, data, self.geoms[rows])


class DistanceMonitor:
    """Keeps the nearest approach so far between the two sides that `resolve` gives.

    It measures again only once things have moved far enough to matter.
    """

    def __init__(
        self, names: NameResolver, resolve: Callable[[NameResolver], Sides], without_floor: bool
    ) -> None:
        self.nearest = Approach()
        self.overlap: tuple[int, int] | None = None  # Two geoms, if they overlap at this boundary.
        self._robot = names.prefix[:-1]
        self._resolve = resolve
        self._without_floor = without_floor
        self._measured_poses: NDArray[np.float64] | None = None
        self._leeway_m = 0.0
        self._others: NDArray[np.intp]
        self._other_boxes: _Boxes | None = None
        # Each thing that has been the nearest has its closest approach here, by name.
        self._records: dict[str, Approach] = {}
        self._set_sides(resolve(names))

    def observe(self, world: WorldView) -> None:
        """Update `nearest` and `overlap`, and resolve the sides again if the model was replaced."""
        model, data = world.shapes()
        if model is not self.sides.model:
            self._set_sides(self._resolve(NameResolver(model, self._robot)))
        moving = self._moving
        poses = np.concatenate(
            [data.geom_xpos.take(moving, 0), data.geom_xmat.take(moving, 0) * self._radii], axis=1
        )
        self.overlap = None
        if (
            self._measured_poses is None
            or 3 * _largest(poses - self._measured_poses) > self._leeway_m
        ):
            distance_m, pair = self._measure(model, data)
            self._measured_poses = poses
            self._leeway_m = FLOOR_M
            if pair:
                self.note(distance_m, *pair)
                self.overlap = pair if distance_m < 0 else None
                error_m = max(_MIN_ERROR_M, _ERROR_SHARE * self.nearest.distance_m)
                self._leeway_m = distance_m - self.nearest.distance_m + error_m

    @property
    def is_there(self) -> bool:
        """Tell whether the first side has any collision shape at present."""
        return bool(len(self._own))

    @property
    def has_others(self) -> bool:
        """Tell whether the second side has any collision shape at present."""
        return bool(len(self._others))

    def note(self, distance_m: float, geom: int, other: int) -> None:
        """Record a distance if it is the least so far.

        It may come from elsewhere, as a contact's.
        """
        if distance_m < self.nearest.distance_m:
            self.nearest = Approach.of(self.sides.model, distance_m, geom, other)
            self._records[self.nearest.bodies[1]] = self.nearest

    def note_a_floor(self, geom: int) -> None:
        """Stop counting a geom as an obstacle, and forget how near it has been.

        A ramp is known to be floor only once it is driven on.
        """
        if geom in self._floors:
            return
        self._floors.add(geom)
        if geom in self._others:
            self._others = self._others[self._others != geom]
            self._measured_poses = None
            self._records.pop(geom_name(self.sides.model, geom), None)
            self.nearest = min(self._records.values(), default=Approach())

    def margin(self, needed_m: float = 0.0) -> Margin | None:
        """Give the nearest approach less `needed_m`, or None if nothing has been measured."""
        distance_m, bodies = self.nearest
        if not bodies:
            return None
        description = f"it came within {distance_m:.3f} m of {bodies[1]}"
        if distance_m <= 0:
            description = f"{bodies[0]} touches {bodies[1]}"
        return Margin(distance_m - needed_m, "m", description, bodies)

    def _set_sides(self, sides: Sides) -> None:
        """Select the geoms to measure between, and force a new measurement."""
        self.sides = sides
        model = sides.model
        solid = collides(model)
        self.is_fixed = is_fixed(model)
        self._own = np.flatnonzero(sides.first & solid)
        self._others = np.flatnonzero(sides.second & solid)
        self._floors: set[int] = set()
        self._has_floor = self._without_floor and not is_mounted(model, sides.first)
        if self._without_floor and not self.is_fixed[self._own].all():
            self._own = self._own[~self.is_fixed[self._own]]  # The fixed mount is left out.
        self._moving = np.flatnonzero((sides.first | sides.second) & solid & ~self.is_fixed)
        self._radii = model.geom_rbound[self._moving, np.newaxis]
        self._measured_poses = None

    def _lowest_m(self, data: mujoco.MjData, corners: Corners) -> float:
        """Give the height of the first side's lowest point.

        The boxes alone do not give it: the box around a turned wheel reaches far lower than the
        wheel.
        """
        found_m = math.inf
        for index in np.argsort(corners[0][:, 2], kind="stable").tolist():
            if corners[0][index, 2] >= found_m:
                break
            found_m = min(found_m, -extent_m(self.sides.model, data, self._own[index], (0, 0, -1)))
        return found_m

    def _floor_top_m(self, data: mujoco.MjData, corners: Corners, tops_m: list[float]) -> float:
        """Give a height that parts the sorted tops of floors from those of obstacles.

        The lowest point lies between the boxes' bottom and the shapes' centres. It is costly, and
        matters only if a top lies between those too.
        """
        least_m: float = min(corners[0][:, 2].tolist()) + FLOOR_M - _ROUNDING_M
        most_m = min(data.geom_xpos[self._own, 2].tolist()) + FLOOR_M + _ROUNDING_M
        if bisect.bisect(tops_m, least_m) == bisect.bisect(tops_m, most_m):
            return least_m
        return self._lowest_m(data, corners) + FLOOR_M

    def _measure(
        self, model: mujoco.MjModel, data: mujoco.MjData
    ) -> tuple[float, tuple[int, int] | None]:
        """Give the least distance, and the two geoms that have it."""
        if not len(self._own):
            return math.inf, None
        others = self._others
        if not self._other_boxes or self._other_boxes.geoms is not others:
            self._other_boxes = _Boxes(model, data, others, self.is_fixed[others])
        placed = self._other_boxes
        placed.update(model, data)
        own_boxes = boxes(model, data, self._own)
        other_boxes = placed.corners
        gaps = gaps_m((own_boxes[0].min(axis=0), own_boxes[1].max(axis=0)), other_boxes)
        if self._has_floor:
            floor_top_m = self._floor_top_m(data, own_boxes, placed.sorted_tops_m)
            gaps[(placed.fixed_tops_m <= floor_top_m) | placed.is_ground] = math.inf
        best_m = math.inf
        nearest = None
        for index in np.argsort(gaps, kind="stable").tolist():
            if gaps[index] >= max(best_m, 1e-9):
                break
            part_gaps = gaps_m(own_boxes, (other_boxes[0][index], other_boxes[1][index]))
            for part in np.argsort(part_gaps, kind="stable").tolist():
                if part_gaps[part] >= max(best_m, 1e-9):
                    break
                found_m = mujoco.mj_geomDistance(
                    model, data, self._own[part], others[index], 1e6, None
                )
                if found_m < min(best_m, 1e6):
                    best_m = found_m
                    nearest = (int(self._own[part]), int(others[index]))
        return best_m, nearest
