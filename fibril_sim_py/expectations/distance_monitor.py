"""How near two sets of shapes have come."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..core.physics.geometry import Corners, boxes, extent_m, gaps_m, geom_name, is_fixed, is_ground
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Margin
from ..core.raycast.ray_fan import collides
from .feet import FLOOR_M, is_mounted
from .sides import Sides

_MIN_ERROR_M, _ERROR_SHARE = 0.002, 0.02


class Approach(NamedTuple):
    """The distance between two named things. It is negative by how deep they overlap."""

    distance_m: float = math.inf
    bodies: tuple[str, ...] = ()

    @classmethod
    def of(cls, model: Any, distance_m: float, geom: int, other: int) -> "Approach":
        return cls(float(distance_m), (geom_name(model, geom), geom_name(model, other)))


class DistanceMonitor:
    """It measures again only once things have moved far enough to matter."""

    def __init__(
        self, names: NameResolver, resolve: Callable[[NameResolver], Sides], without_floor: bool
    ) -> None:
        self.nearest = Approach()
        self.overlap: tuple[int, int] | None = None  # Two geoms, if they overlap at this boundary.
        self._robot, self._resolve, self._without_floor = names.prefix[:-1], resolve, without_floor
        self._then: Any = None  # The poses when it last measured.
        self._leeway_m = 0.0
        self._others: NDArray[np.intp]
        self._records: dict[str, Approach] = {}  # Of each thing that has been the nearest so far.
        self._take(resolve(names))

    def observe(self, world: WorldView) -> None:
        model, data = world.shapes()
        if model is not self.sides.model:
            self._take(self._resolve(NameResolver(model, self._robot)))
        now = np.hstack([data.geom_xpos[self._moving], data.geom_xmat[self._moving] * self._radii])
        self.overlap = None
        if self._then is None or 3 * np.abs(now - self._then).max(initial=0) > self._leeway_m:
            distance_m, pair = self._measure(model, data)
            self._then, self._leeway_m = now, FLOOR_M
            if pair:
                self.note(distance_m, *pair)
                self.overlap = pair if distance_m < 0 else None
                error_m = max(_MIN_ERROR_M, _ERROR_SHARE * self.nearest.distance_m)
                self._leeway_m = distance_m - self.nearest.distance_m + error_m

    @property
    def is_there(self) -> bool:
        return bool(len(self._own))

    @property
    def has_others(self) -> bool:
        return bool(len(self._others))

    def note(self, distance_m: float, geom: int, other: int) -> None:
        """Take a distance that was found in another way, such as a contact's."""
        if distance_m < self.nearest.distance_m:
            self.nearest = Approach.of(self.sides.model, distance_m, geom, other)
            self._records[self.nearest.bodies[1]] = self.nearest

    def note_a_floor(self, geom: int) -> None:
        """A ramp shows itself to be one only when it is driven on."""
        if geom in self._others:
            self._others, self._then = self._others[self._others != geom], None
            self._records.pop(geom_name(self.sides.model, geom), None)
            self.nearest = min(self._records.values(), default=Approach())

    def margin(self, needed_m: float = 0.0) -> Margin | None:
        distance_m, bodies = self.nearest
        if not bodies:
            return None
        words = f"it came within {distance_m:.3f} m of {bodies[1]}"
        if distance_m <= 0:
            words = f"{bodies[0]} touches {bodies[1]}"
        return Margin(distance_m - needed_m, "m", words, bodies)

    def _take(self, sides: Sides) -> None:
        self.sides, model = sides, sides.model
        solid, self.is_fixed = collides(model), is_fixed(model)
        self._own = np.flatnonzero(sides.first & solid)
        self._others = np.flatnonzero(sides.second & solid)
        self._has_floor = self._without_floor and not is_mounted(model, sides.first)
        if self._without_floor and not self.is_fixed[self._own].all():
            self._own = self._own[~self.is_fixed[self._own]]  # Not the mount.
        self._moving = np.flatnonzero((sides.first | sides.second) & solid & ~self.is_fixed)
        self._radii = model.geom_rbound[self._moving, np.newaxis]
        self._then = None

    def _lowest_m(self, data: Any, corners: Corners) -> float:
        """The box around a turned wheel reaches far lower than the wheel."""
        found_m = math.inf
        for index in np.argsort(corners[0][:, 2], kind="stable").tolist():
            if corners[0][index, 2] >= found_m:
                break
            found_m = min(found_m, -extent_m(self.sides.model, data, self._own[index], (0, 0, -1)))
        return found_m

    def _measure(self, model: Any, data: Any) -> tuple[float, tuple[int, int] | None]:
        """Give the least distance, and the two geoms that have it."""
        if not len(self._own):
            return math.inf, None
        own, others, theirs = (
            boxes(model, data, self._own),
            self._others,
            boxes(model, data, self._others),
        )
        gaps = gaps_m((own[0].min(axis=0), own[1].max(axis=0)), theirs)
        if self._has_floor:
            is_low = self.is_fixed[others] & (
                theirs[1][:, 2] <= self._lowest_m(data, own) + FLOOR_M
            )
            gaps[is_low | is_ground(model, data, others)] = math.inf
        best_m, nearest = math.inf, None
        for index in np.argsort(gaps, kind="stable").tolist():
            if gaps[index] >= max(best_m, 1e-9):
                break
            each = gaps_m(own, (theirs[0][index], theirs[1][index]))
            for part in np.argsort(each, kind="stable").tolist():
                if each[part] >= max(best_m, 1e-9):
                    break
                found_m = mujoco.mj_geomDistance(
                    model, data, self._own[part], others[index], 1e6, None
                )
                if found_m < min(best_m, 1e6):
                    best_m, nearest = found_m, (int(self._own[part]), int(others[index]))
        return best_m, nearest
