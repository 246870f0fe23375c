"""Finds free places for objects, in a world that holds all the others."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from ...core.data.config import Region
from ...core.data.events import ObjectSpec
from ...core.math import rotations
from ...core.math.rotations import Quat, Transform
from ...core.physics.geometry import boxes, gaps_m, is_ground
from ...core.raycast.ray_fan import collides
from ..compiler import Compiler
from .objects import Placed, add_object

MAX_TRIES = 5000  # For each object.
_STEP_M = 0.05  # Anything no higher than this above a region's floor counts as floor.


class PlacementRequest(NamedTuple):
    """Says where an object may be placed.

    With no `turn` the object gets a random heading, and with no `z_m` it stands on the region's
    floor.
    """

    thing: ObjectSpec
    region: Region
    keep_out: Sequence[Region]
    clearance_m: float
    turn: Quat | None
    z_m: float | None


def _z_m(corner_m: Sequence[float]) -> float:
    """Give the height of a region's corner, which is zero if the corner has only X and Y."""
    return corner_m[2] if len(corner_m) > 2 else 0.0


class Scatterer:
    """Places objects at random, clear of the world and of each other.

    An object counts as the upright cylinder around it, so its clearance is at least as given.
    """

    def __init__(self, spec: mujoco.MjSpec, compiler: Compiler, start: mujoco.MjData) -> None:
        """Prepare the collision checks. `start` is the initial state of the spec's model."""
        self._compiler = compiler
        with_probe = spec.copy()
        probe = with_probe.worldbody.add_body().add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER)
        probe.size = (1, 1, 0)
        probe.meshname = ""
        model = self._model = compiler.compile(with_probe)
        data = self._data = mujoco.MjData(model)
        data.qpos = start.qpos
        data.mocap_pos = start.mocap_pos
        data.mocap_quat = start.mocap_quat
        mujoco.mj_kinematics(model, data)
        self._probe = model.ngeom - 1
        solids = np.flatnonzero(collides(model)[:-1])
        self._geoms = solids[~is_ground(model, data, solids)]
        self._boxes = boxes(model, data, self._geoms)
        self._taken = np.empty((0, 4))  # Rows of x, y, radius and clearance.
        self._extents: dict[tuple[ObjectSpec, Quat], tuple[float, float, float]] = {}

    def place(self, wish: PlacementRequest, random: np.random.Generator) -> Transform | None:
        """Find and reserve a free pose for an object, or give None after `MAX_TRIES` attempts."""
        radius_m, below_m, above_m = self._extent(wish.thing, wish.turn or rotations.IDENTITY)
        floor_m = _z_m(wish.region.min_m)
        z_m = floor_m - below_m if wish.z_m is None else wish.z_m
        lower = wish.region.min_m[:2]
        upper = wish.region.max_m[:2]
        for _ in range(MAX_TRIES):
            x, y, yaw_rad = random.uniform((*lower, -math.pi), (*upper, math.pi)).tolist()
            if self._is_free(wish, x, y, radius_m, floor_m + _STEP_M, z_m + above_m):
                self._taken = np.vstack([self._taken, (x, y, radius_m, wish.clearance_m)])
                return Transform((x, y, z_m), wish.turn or rotations.from_yaw(yaw_rad))
        return None

    def _is_free(
        self,
        wish: PlacementRequest,
        x: float,
        y: float,
        radius_m: float,
        low_m: float,
        high_m: float,
    ) -> bool:
        others_x, others_y, radii_m, clearances_m = self._taken.T
        needed_m = radius_m + radii_m + np.maximum(clearances_m, wish.clearance_m)
        if (np.square(others_x - x) + np.square(others_y - y) < np.square(needed_m)).any():
            return False
        for region in wish.keep_out:
            if region.depth_m((x, y, _z_m(region.max_m))) > -radius_m:
                return False
        # The probe is as wide as the clearance, so that a roof or a floor near it does no harm.
        reach_m = radius_m + wish.clearance_m
        half_m = max(high_m - low_m, _STEP_M) / 2
        middle = np.array([x, y, low_m + half_m])
        size = np.array([reach_m, reach_m, half_m])
        model = self._model
        data = self._data
        probe = self._probe
        model.geom_size[probe, :2] = (reach_m, half_m)
        data.geom_xpos[probe] = middle
        model.geom_rbound[probe] = math.hypot(reach_m, half_m)
        model.geom_aabb[probe, 3:] = size
        near = self._geoms[gaps_m((middle - size, middle + size), self._boxes) == 0]
        return all(mujoco.mj_geomDistance(model, data, probe, g, 1e-3, None) > 0 for g in near)

    def _extent(self, thing: ObjectSpec, turn: Quat) -> tuple[float, float, float]:
        """Give an object's radius about the vertical through its origin, and its min and max Z."""
        if (thing, turn) not in self._extents:
            alone = mujoco.MjSpec()
            add_object(alone, self._compiler, Placed("it", thing, Transform(quat_wxyz=turn)))
            model = self._compiler.compile(alone)
            data = mujoco.MjData(model)
            mujoco.mj_kinematics(model, data)
            lower, upper = boxes(model, data, slice(None))
            far = np.maximum(-lower, upper).max(axis=0, initial=0)
            is_round = thing.solid == "sphere" or (thing.solid == "cylinder" and not any(turn[1:3]))
            radius_m = thing.size[0] if is_round else math.hypot(far[0], far[1])
            heights_m = [*lower[:, 2].tolist(), *upper[:, 2].tolist()] or [0.0]
            self._extents[thing, turn] = radius_m, min(heights_m), max(heights_m)
        return self._extents[thing, turn]
