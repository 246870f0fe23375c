"""Finds free places for objects, in a world that holds all the others."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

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
_STEP_M = 0.05  # What is no higher than this above its floor is floor.


class PlacementRequest(NamedTuple):
    """With no `turn` it gets any heading, and with no `z_m` it stands on the region's floor."""

    thing: ObjectSpec
    region: Region
    keep_out: Sequence[Region]
    clearance_m: float
    turn: Quat | None
    z_m: float | None


class Scatterer:
    """An object counts as the upright cylinder around it, so the clearance is at least as given."""

    def __init__(self, spec: Any, compiler: Compiler, start: Any) -> None:
        """`start` is the initial state of the spec's model."""
        self._compiler, with_probe = compiler, spec.copy()
        probe = with_probe.worldbody.add_body().add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER)
        probe.size, probe.meshname = (1, 1, 0), ""
        model = self._model = compiler.compile(with_probe)
        data = self._data = mujoco.MjData(model)
        data.qpos, data.mocap_pos, data.mocap_quat = start.qpos, start.mocap_pos, start.mocap_quat
        mujoco.mj_kinematics(model, data)
        self._probe, solids = model.ngeom - 1, np.flatnonzero(collides(model)[:-1])
        self._geoms = solids[~is_ground(model, data, solids)]
        self._boxes = boxes(model, data, self._geoms)
        self._taken = np.empty((0, 4))  # Rows of x, y, radius and clearance.
        self._extents: dict[tuple[ObjectSpec, Quat], tuple[float, float, float]] = {}

    def place(self, wish: PlacementRequest, random: np.random.Generator) -> Transform | None:
        radius_m, below_m, above_m = self._extent(wish.thing, wish.turn or rotations.IDENTITY)
        floor_m = (*wish.region.min_m, 0.0)[2]
        z_m = floor_m - below_m if wish.z_m is None else wish.z_m
        least, most = wish.region.min_m[:2], wish.region.max_m[:2]
        for _ in range(MAX_TRIES):
            x, y, yaw_rad = random.uniform((*least, -math.pi), (*most, math.pi)).tolist()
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
            if region.depth_m((x, y, (*region.max_m, 0.0)[2])) > -radius_m:
                return False
        # The probe is as wide as the clearance, so that a roof or a floor near it does no harm.
        reach_m, half_m = radius_m + wish.clearance_m, max(high_m - low_m, _STEP_M) / 2
        middle, size = np.array([x, y, low_m + half_m]), np.array([reach_m, reach_m, half_m])
        model, data, probe = self._model, self._data, self._probe
        model.geom_size[probe, :2], data.geom_xpos[probe] = (reach_m, half_m), middle
        model.geom_rbound[probe], model.geom_aabb[probe, 3:] = math.hypot(reach_m, half_m), size
        near = self._geoms[gaps_m((middle - size, middle + size), self._boxes) == 0]
        return all(mujoco.mj_geomDistance(model, data, probe, g, 1e-3, None) > 0 for g in near)

    def _extent(self, thing: ObjectSpec, turn: Quat) -> tuple[float, float, float]:
        """Its radius about the upright through its origin, and its lowest and highest Z."""
        if (thing, turn) not in self._extents:
            alone = mujoco.MjSpec()
            add_object(alone, self._compiler, Placed("it", thing, Transform(quat_wxyz=turn)))
            data = mujoco.MjData(model := self._compiler.compile(alone))
            mujoco.mj_kinematics(model, data)
            least, most = boxes(model, data, slice(None))
            far = np.maximum(-least, most).max(axis=0, initial=0)
            is_round = thing.solid == "sphere" or (thing.solid == "cylinder" and not any(turn[1:3]))
            radius_m = thing.size[0] if is_round else math.hypot(far[0], far[1])
            heights_m = [*least[:, 2].tolist(), *most[:, 2].tolist()] or [0.0]
            self._extents[thing, turn] = radius_m, min(heights_m), max(heights_m)
        return self._extents[thing, turn]
