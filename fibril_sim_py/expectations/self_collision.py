"""Finds the links of one robot that overlap, whether or not MuJoCo collides them."""

import copy
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..core.physics.geometry import boxes, gaps_m
from ..core.physics.lookup import BALL, HINGE, SLIDE, own_bodies
from ..core.raycast.ray_fan import collides
from .linkage import Linkage
from .sides import Mask

_FITTED_M = 1e-3  # Links that are this near at rest are made to fit each other.
_NEAR_M = 0.02  # Where the boxes around two shapes are further apart, their gap will do.
_LONGEST_SLIDE_M = 10.0  # A slide with no limits is taken to travel this far.


class SelfCollisionCheck:
    """Watches `own` geoms against all of their robot, but for the pairs that are meant to touch.

    Those are the pairs of `Linkage`, and links that touch both as the model is drawn and in `data`.
    A pair is measured again only once the joints have moved enough to close its gap.
    """

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        own: Mask,
        ignored: Sequence[NDArray[np.intp]],
    ) -> None:
        robot = own_bodies(model, int(model.geom_bodyid[own].max()))
        solid = robot[model.geom_bodyid] & collides(model)
        for geoms in ignored:
            solid[geoms[geoms < len(solid)]] = False
        reach_m, levers_m = _reaches_and_levers(model, robot, solid)
        self._pairs = _pairs_to_watch(model, data, solid, own, reach_m)
        self._addresses = np.array(list(levers_m), np.intp)
        self._levers_m = np.array(list(levers_m.values()))
        self._positions = data.qpos[self._addresses]
        self._travel_m = 0.0  # No two points of the robot have moved further against each other.
        self._due_m = np.zeros(len(self._pairs))  # The travel at which each pair may touch.
        self._next_m = 0.0 if len(self._pairs) else math.inf

    def overlaps(
        self, model: mujoco.MjModel, data: mujoco.MjData
    ) -> Iterator[tuple[float, int, int]]:
        """Give the distance, which is negative, and the geoms of each pair that overlaps now."""
        if self._next_m == math.inf:
            return
        positions = data.qpos[self._addresses]
        moves_m = np.abs(positions - self._positions) * self._levers_m
        self._travel_m += float(np.add.reduce(moves_m))
        self._positions = positions
        if self._travel_m < self._next_m:
            return
        due = np.flatnonzero(self._due_m <= self._travel_m)
        distances_m = _distances_m(model, data, self._pairs[due])
        self._due_m[due] = self._travel_m + distances_m
        self._next_m = float(self._due_m.min())
        for index in np.flatnonzero(distances_m < 0).tolist():
            geom, other = self._pairs[due[index]].tolist()
            yield distances_m.item(index), geom, other


def _distances_m(
    model: mujoco.MjModel, data: mujoco.MjData, pairs: NDArray[np.intp]
) -> NDArray[np.float64]:
    """Give the distance of each pair of geoms, or less where that is over `_NEAR_M`."""
    found_m = gaps_m(boxes(model, data, pairs[:, 0]), boxes(model, data, pairs[:, 1]))
    for index in np.flatnonzero(found_m < _NEAR_M).tolist():
        found_m[index] = mujoco.mj_geomDistance(model, data, *pairs[index].tolist(), 1.0, None)
    return found_m


def _pairs_to_watch(
    model: mujoco.MjModel, data: mujoco.MjData, solid: Mask, own: Mask, reach_m: Mapping[int, float]
) -> NDArray[np.intp]:
    """Give the pairs of geoms that can collide, of which at least one is in `own`.

    Links that touch both in `data` and as the model is drawn are left out.
    """
    geoms = np.flatnonzero(solid)
    links = np.unique(model.geom_bodyid[geoms]).tolist()
    linkage = Linkage(model, links, reach_m)
    is_watched = np.zeros((len(links), len(links)), bool)
    for first, second in itertools.combinations(range(len(links)), 2):
        is_watched[second, first] = linkage.can_collide(links[first], links[second])
    link_of = np.searchsorted(links, model.geom_bodyid[geoms])
    is_own = own[geoms]
    indices = np.argwhere(is_watched[np.ix_(link_of, link_of)] & (is_own[:, np.newaxis] | is_own))
    pairs = geoms[indices]
    link_pairs = link_of[indices[:, 0]] * len(links) + link_of[indices[:, 1]]
    fitted = link_pairs[_distances_m(model, data, pairs) < _FITTED_M]
    if len(fitted):
        as_drawn = copy.copy(data)
        as_drawn.qpos = model.qpos0
        mujoco.mj_kinematics(model, as_drawn)
        fitted = np.intersect1d(
            fitted, link_pairs[_distances_m(model, as_drawn, pairs) < _FITTED_M]
        )
    watched: NDArray[np.intp] = pairs[~np.isin(link_pairs, fitted)]
    return watched


def _reaches_and_levers(
    model: mujoco.MjModel, robot: Mask, solid: Mask
) -> tuple[dict[int, float], dict[int, float]]:
    """Give two bounds for a robot, whatever its pose.

    The first is by body: how far from it a shape that it carries can be. The second is by place in
    `qpos`: how far a change of 1 there can move any point.
    """
    bodies = np.flatnonzero(robot).tolist()
    reach_m = dict.fromkeys(bodies, 0.0)
    for geom in np.flatnonzero(solid).tolist():
        body = model.geom_bodyid[geom]
        extent_m = model.geom_rbound[geom]
        reach_m[body] = max(reach_m[body], math.hypot(*model.geom_pos[geom]) + extent_m)
    levers_m: dict[int, float] = {}
    for body in reversed(bodies):
        for joint in reversed(np.flatnonzero(model.jnt_bodyid == body).tolist()):
            address = int(model.jnt_qposadr[joint])
            kind = model.jnt_type[joint]
            offset_m = math.hypot(*model.jnt_pos[joint])
            lever_m = reach_m[body] + offset_m
            if kind == SLIDE:
                levers_m[address] = 1.0
                stroke_m = np.abs(model.jnt_range[joint] - model.qpos0[address]).max()
                reach_m[body] += stroke_m if model.jnt_limited[joint] else _LONGEST_SLIDE_M
            elif kind == BALL:  # A quaternion changes by half of the angle.
                levers_m |= dict.fromkeys(range(address, address + 4), 2 * lever_m)
            elif kind == HINGE:
                levers_m[address] = lever_m
            reach_m[body] += 2 * offset_m
        if (parent := model.body_parentid[body]) in reach_m:
            reach_m[parent] = max(
                reach_m[parent], math.hypot(*model.body_pos[body]) + reach_m[body]
            )
    return reach_m, levers_m
