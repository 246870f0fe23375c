"""Collects the fixed shapes and the moving bodies of a run, as they look from above."""

import math
from collections import Counter
from typing import NamedTuple

import mujoco
import numpy as np
from msgspec import Struct

from ..core.physics.geometry import boxes, geom_name, is_fixed
from ..core.physics.lookup import INTERNAL
from ..core.raycast.ray_fan import ABSENT_GROUP, collides, ray_targets
from ..core.session import Session
from .curves import Curve
from .outlines import Outline, footprint, outlines

MAX_OUTLINE_POINTS = 120_000
MAX_MOVERS = 150
MAX_POSTURE_CURVES = 8
_KERB_M = 0.03
_HEADROOM_M = 0.1
_USUAL_CUT_M = 0.15
_MAX_SPEED_MPS = 50
_GROUNDS = (int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD))


class Fixture(Struct):
    """Holds the outline of a fixed shape, and the time for which it is there."""

    name: str
    lines: list[Outline]
    from_s: float
    to_s: float | None = None


class Mover(Struct):
    """Holds the outline and the path of something that moves.

    Each of `poses` is a time, x, y and yaw. It is a time alone where the mover disappears or is
    about to jump. `owner` is the robot or object that it is, or is a part of.
    """

    name: str
    owner: str
    is_robot: bool
    outline: Outline  # It is in the mover's own frame.
    poses: list[tuple[float, ...]]


class _Posture(NamedTuple):
    """Holds which way was up at first, in a mover's own axes, and its heights and tilts since."""

    up: np.ndarray
    heights: list[float]
    tilts: list[float]


def _extend(points: list[float], time_s: float, value: float) -> None:
    """Add a point to a curve, which needs only the two ends of a level stretch."""
    if points[-3::2] == [value, value]:
        del points[-2:]
    points += time_s, value


class Scenery:
    """Tracks the fixtures and the movers of a session while it runs."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.fixtures: list[Fixture] = []
        self.movers: dict[str, Mover] = {}
        self._standing: dict[bytes, Fixture] = {}
        self._bodies: dict[str, int] = {}
        self._postures: dict[str, _Posture] = {}
        self._point_count = 0
        self._heights_m: tuple[float, float] | None = None

    def survey(self, time_s: float) -> None:
        """Find the fixtures and movers. Call this at the start, and after each event or reset."""
        model = self._session.physics.source
        data = self._session.world.shapes()[1]
        is_there = model.geom_group != ABSENT_GROUP
        is_there &= (collides(model) | ray_targets(model)) & ~np.isin(model.geom_type, _GROUNDS)
        fixed = is_fixed(model)
        self._find_movers(model, data, is_there & ~fixed, time_s)
        lowest, highest = (corner[:, 2] for corner in boxes(model, data, np.arange(model.ngeom)))
        robots = np.isin(model.body_rootid[model.geom_bodyid], self._robot_roots(model)) & is_there
        if not self._heights_m:
            has_any = robots.any()
            self._heights_m = (lowest[robots].min(), highest[robots].max()) if has_any else (0, 2)
        floor_m, top_m = self._heights_m
        in_the_way = (
            is_there & fixed & (highest > floor_m + _KERB_M) & (lowest < top_m + _HEADROOM_M)
        )
        standing = {}
        for geom in np.flatnonzero(in_the_way).tolist():
            key = b"".join(
                a[geom].tobytes() for a in (data.geom_xpos, data.geom_xmat, model.geom_size)
            )
            if key in self._standing:
                standing[key] = self._standing.pop(key)
            elif key not in standing and self._point_count < MAX_OUTLINE_POINTS:
                cut_height_m = floor_m + min(_USUAL_CUT_M, (top_m - floor_m) / 2)
                lines = outlines(model, data, geom, cut_height_m)
                lines = lines[: MAX_OUTLINE_POINTS // 4]
                self._point_count += sum(map(len, lines))
                name = geom_name(model, geom).partition("/")[0]
                self.fixtures.append(standing.setdefault(key, Fixture(name, lines, time_s)))
        for gone in self._standing.values():
            gone.to_s = time_s
        self._standing = standing

    def note_poses(self, time_s: float) -> None:
        """Add each mover's pose to its path.

        A mover that stands still gets a pose only as it stops and as it starts.
        """
        data = self._session.world.shapes()[1]
        for name, body in self._bodies.items():
            x, y, yaw = (round(value, 3) for value in _planar_pose(data, body))
            poses = self.movers[name].poses
            if len(poses) > 1 and poses[-1][1:] == poses[-2][1:] == (x, y, yaw):
                poses.pop()
            if poses and len(poses[-1]) > 1 and _has_jumped(poses[-1], time_s, x, y):
                poses.append((time_s,))
            poses.append((time_s, x, y, yaw))
            up, heights, tilts = self._postures[name]
            upright = min(max(float(up @ data.xmat[body, 6:]), -1), 1)
            _extend(heights, time_s, round(float(data.xpos[body, 2]), 3))
            _extend(tilts, time_s, round(math.degrees(math.acos(upright)), 1))

    def posture_curves(self) -> list[Curve]:
        """Give the height and the tilt of each robot and object in which they change.

        Of an arm, that is the height of the link that moves most.
        """
        links = Counter(mover.owner for mover in self.movers.values())
        found: dict[tuple[str, str], tuple[float, Curve]] = {}
        for name, (_, heights, tilts) in self._postures.items():
            owner = self.movers[name].owner
            is_whole = links[owner] == 1
            for what, points, least in (("height_m", heights, 0.02), ("tilt_deg", tilts, 5)):
                change = max(points[1::2], default=0) - min(points[1::2], default=0)
                if change > found.get((owner, what), (least,))[0] and (
                    is_whole or points is heights
                ):
                    label = f"{owner if is_whole else name} {what}"
                    found[owner, what] = change, Curve(label, [], points, owner)
        return [curve for _, curve in found.values()][:MAX_POSTURE_CURVES]

    def _robot_roots(self, model: mujoco.MjModel) -> list[int]:
        top_bodies = np.flatnonzero(model.body_parentid == 0)[1:]
        robots = self._session.plan.namespaces
        if not robots:  # They are in the world's own file.
            return list(set(model.body_rootid[model.jnt_bodyid].tolist()))
        return [
            top for top in top_bodies.tolist() if model.body(top).name.partition("/")[0] in robots
        ]

    def _find_movers(
        self, model: mujoco.MjModel, data: mujoco.MjData, moves: np.ndarray, time_s: float
    ) -> None:
        """Group the moving geoms into movers.

        A floating tree of bodies is one mover. On a fixed base, each link is one.
        """
        roots = model.body_rootid[model.geom_bodyid]
        robots = self._robot_roots(model)
        floats = (model.body_dofnum[roots] > 0) | (model.body_mocapid[roots] >= 0)
        owners = np.where(floats, roots, model.body_weldid[model.geom_bodyid])
        robots_first = sorted(
            set(owners[moves].tolist()), key=lambda b: model.body_rootid[b] not in robots
        )
        bodies: dict[str, int] = {}
        for body in robots_first:
            name = model.body(body).name.removeprefix(INTERNAL) or f"body {body}"
            if name not in self.movers and len(self.movers) < MAX_MOVERS:
                x, y, yaw = _planar_pose(data, body)
                to_local = complex(math.cos(yaw), -math.sin(yaw))
                around = footprint(model, data, np.flatnonzero(moves & (owners == body)).tolist())
                local = [(complex(*corner) - complex(x, y)) * to_local for corner in around]
                outline = [(round(z.real, 3), round(z.imag, 3)) for z in local]
                self.movers[name] = Mover(
                    name, name.partition("/")[0], model.body_rootid[body] in robots, outline, []
                )
                self._postures[name] = _Posture(data.xmat[body, 6:].copy(), [], [])
            if name in self.movers:
                bodies[name] = body
        for gone in self._bodies.keys() - bodies.keys():
            self.movers[gone].poses.append((time_s,))
        self._bodies = bodies


def _has_jumped(last: tuple[float, ...], time_s: float, x: float, y: float) -> bool:
    """Tell whether a mover is further from its last pose than it could have travelled."""
    return math.dist(last[1:3], (x, y)) > 0.05 + _MAX_SPEED_MPS * (time_s - last[0])


def _planar_pose(data: mujoco.MjData, body: int) -> tuple[float, float, float]:
    x, y, _ = data.xpos[body].tolist()
    axes = data.xmat[body].tolist()
    return x, y, math.atan2(axes[3] - axes[1], axes[0] + axes[4])
