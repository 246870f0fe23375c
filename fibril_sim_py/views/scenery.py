"""What stands and what moves in a run, from above."""

import math
from typing import Any

import mujoco
import numpy as np
from msgspec import Struct

from ..core.physics.geometry import boxes, is_fixed
from ..core.physics.lookup import INTERNAL
from ..core.raycast.ray_fan import ABSENT_GROUP, collides, ray_targets
from ..core.session import Session
from .outlines import Outline, footprint, outlines

MAX_OUTLINE_POINTS, MAX_MOVERS = 120_000, 150
_KERB_M, _HEADROOM_M, _USUAL_CUT_M = 0.03, 0.1, 0.15
_FASTEST_MPS = 50
_GROUNDS = (int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_HFIELD))


class Fixture(Struct):
    """A fixed shape, and the time for which it is there."""

    lines: list[Outline]
    from_s: float
    to_s: float | None = None


class Mover(Struct):
    """`poses` are time, x, y and yaw; or the time alone, where it goes or is about to jump."""

    name: str
    is_robot: bool
    outline: Outline  # In its own frame.
    poses: list[tuple[float, ...]]


class Scenery:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.fixtures: list[Fixture] = []
        self.movers: dict[str, Mover] = {}
        self._standing: dict[bytes, Fixture] = {}
        self._bodies: dict[str, int] = {}
        self._points = 0
        self._heights_m: tuple[float, float] | None = None

    def survey(self, time_s: float) -> None:
        """At the start, and after each event or reset."""
        model, data = self._session.physics.source, self._session.world.shapes()[1]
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
            elif key not in standing and self._points < MAX_OUTLINE_POINTS:
                lines = outlines(
                    model, data, geom, floor_m + min(_USUAL_CUT_M, (top_m - floor_m) / 2)
                )
                self._points += sum(map(len, lines := lines[: MAX_OUTLINE_POINTS // 4]))
                self.fixtures.append(standing.setdefault(key, Fixture(lines, time_s)))
        for gone in self._standing.values():
            gone.to_s = time_s
        self._standing = standing

    def note_poses(self, time_s: float) -> None:
        """One that stands still gets a pose only as it stops and as it starts."""
        data = self._session.world.shapes()[1]
        for name, body in self._bodies.items():
            x, y, yaw = (round(value, 3) for value in _planar(data, body))
            poses = self.movers[name].poses
            if len(poses) > 1 and poses[-1][1:] == poses[-2][1:] == (x, y, yaw):
                poses.pop()
            if poses and len(poses[-1]) > 1 and _has_jumped(poses[-1], time_s, x, y):
                poses.append((time_s,))
            poses.append((time_s, x, y, yaw))

    def _robot_roots(self, model: Any) -> list[int]:
        tops, robots = np.flatnonzero(model.body_parentid == 0)[1:], self._session.plan.namespaces
        if not robots:  # They are in the world's own file.
            return list(set(model.body_rootid[model.jnt_bodyid].tolist()))
        return [top for top in tops.tolist() if model.body(top).name.partition("/")[0] in robots]

    def _find_movers(self, model: Any, data: Any, moves: Any, time_s: float) -> None:
        """All that floats is one thing; on a fixed base, each link is."""
        roots, robots = model.body_rootid[model.geom_bodyid], self._robot_roots(model)
        floats = (model.body_dofnum[roots] > 0) | (model.body_mocapid[roots] >= 0)
        owners, bodies = (
            np.where(floats, roots, model.body_weldid[model.geom_bodyid]),
            dict[str, int](),
        )
        for body in sorted(
            set(owners[moves].tolist()), key=lambda b: model.body_rootid[b] not in robots
        ):
            name = model.body(body).name.removeprefix(INTERNAL) or f"body {body}"
            if name not in self.movers and len(self.movers) < MAX_MOVERS:
                x, y, yaw = _planar(data, body)
                back = complex(math.cos(yaw), -math.sin(yaw))
                around = footprint(model, data, np.flatnonzero(moves & (owners == body)).tolist())
                local = [(complex(*corner) - complex(x, y)) * back for corner in around]
                outline = [(round(z.real, 3), round(z.imag, 3)) for z in local]
                self.movers[name] = Mover(name, model.body_rootid[body] in robots, outline, [])
            bodies |= {name: body} if name in self.movers else {}
        for gone in self._bodies.keys() - bodies.keys():
            self.movers[gone].poses.append((time_s,))
        self._bodies = bodies


def _has_jumped(last: tuple[float, ...], time_s: float, x: float, y: float) -> bool:
    return math.dist(last[1:3], (x, y)) > 0.05 + _FASTEST_MPS * (time_s - last[0])


def _planar(data: Any, body: int) -> tuple[float, float, float]:
    (x, y, _), axes = data.xpos[body].tolist(), data.xmat[body].tolist()
    return x, y, math.atan2(axes[3] - axes[1], axes[0] + axes[4])
