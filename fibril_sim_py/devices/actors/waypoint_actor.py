"""`fibril_sim/waypoint_actor`: a person or cart that walks a route and faces where it goes."""

import bisect
import itertools
import math
from typing import Annotated, Any, NamedTuple

import mujoco
from msgspec import Meta

from ...core.data.config import Config, Name, NonNegative, Positive
from ...core.data.time import NS_PER_S, to_ns
from ...core.math import rotations
from ...core.math.rotations import Quat, Transform, Vec3
from ...core.physics.world_view import Controls, WorldView
from ...core.plugin.device import Device, DeviceContext
from ...core.plugin.model_builder import ModelBuilder
from ...errors import BadInputError
from .avoidance import LOOK_S, RobotAvoidance

_PERSON_RADIUS_M, _PERSON_HEIGHT_M = 0.2, 1.7
_ASIDE_SHARE = 0.7  # Of its speed.
_Waypoint = Annotated[tuple[float, ...], Meta(min_length=2, max_length=3)]


class WaypointActorConfig(Config, frozen=True, kw_only=True):
    body: Name | None = None
    waypoints_m: Annotated[tuple[_Waypoint, ...], Meta(min_length=1)]
    speed_mps: Positive | None = None
    times_s: tuple[NonNegative, ...] | None = None
    headings_rad: tuple[float, ...] | None = None
    turn_s: NonNegative = 0.3
    loop: bool = False
    gives_way: bool = False
    gap_m: Positive = 0.3

    def __post_init__(self) -> None:
        if (self.speed_mps is None) == (self.times_s is None):
            raise ValueError("give either speed_mps or times_s")
        if self.headings_rad is not None and self.times_s is None:
            raise ValueError("headings go together with times_s")
        lists = [values for values in (self.times_s, self.headings_rad) if values is not None]
        if any(len(values) != len(self.waypoints_m) for values in lists):
            raise ValueError("times_s and the headings need one value for each waypoint")
        if any(later < earlier for earlier, later in itertools.pairwise(self.times_s or ())):
            raise ValueError("times_s must not go back")


class _Leg(NamedTuple):
    """A straight walk or a turn on the spot."""

    start: Transform
    end: Transform
    duration_s: float


def _timetable(config: WaypointActorConfig, points: list[Vec3], rest: Transform) -> list[_Leg]:
    """It waits at the first waypoint for that one's time, and a loop jumps back to there."""
    times_s, headings = config.times_s or (), config.headings_rad
    legs, facing = [], rest.quat_wxyz
    for start, end in [(0, 0), *itertools.pairwise(range(len(points)))]:
        (x, y, _), (next_x, next_y, _) = points[start], points[end]
        if (x, y) != (next_x, next_y):
            facing = rotations.from_yaw(math.atan2(next_y - y, next_x - x))
        first, last = (
            Transform(points[i], rotations.from_yaw(headings[i]) if headings else facing)
            for i in (start, end)
        )
        if duration_s := times_s[end] - (times_s[start] if end else 0):
            legs.append(_Leg(first, last, duration_s))
    return legs or [_Leg(last, last, 1.0)]


def _route(config: WaypointActorConfig, rest: Transform) -> list[_Leg]:
    points = [rotations.vec3((*point, rest.xyz_m[2])[:3]) for point in config.waypoints_m]
    if config.speed_mps is None:
        return _timetable(config, points, rest)
    if config.loop:
        points.append(points[0])
    walks, heading = [], rest.quat_wxyz
    for start, end in itertools.pairwise(points):
        if start[:2] != end[:2]:
            heading = rotations.from_yaw(math.atan2(end[1] - start[1], end[0] - start[0]))
        if start != end:
            duration_s = math.dist(start, end) / config.speed_mps
            walks.append(_Leg(Transform(start, heading), Transform(end, heading), duration_s))
    legs, next_walks = [], walks[1:]
    if config.loop and walks:
        next_walks.append(walks[0])
    for walk, following in itertools.zip_longest(walks, next_walks):
        legs.append(walk)
        if following and config.turn_s and not walk.end.is_near(following.start):
            legs.append(_Leg(walk.end, following.start, config.turn_s))
    still = Transform(points[0], rest.quat_wxyz)
    return legs or [_Leg(still, still, 1.0)]


class WaypointActor(Device):
    config_type = WaypointActorConfig
    declared_type = tuple[str, tuple[_Leg, ...]]
    looks_while_actuating = False

    @classmethod
    def declare(
        cls, config: WaypointActorConfig, builder: ModelBuilder
    ) -> tuple[str, tuple[_Leg, ...]]:
        if config.body is None:
            body, rest = builder.spec.worldbody.add_body(name=builder.device_id), Transform()
            body.mocap, half_m = True, _PERSON_HEIGHT_M / 2
            person = body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, rgba=(0.9, 0.5, 0.1, 1))
            person.size, person.pos = (_PERSON_RADIUS_M, half_m, 0), (0, 0, half_m)
        else:
            compiled = builder.model.body(builder.names.body(config.body, "body"))
            if compiled.mocapid[0] < 0:
                raise BadInputError(
                    f'"{config.body}" is not a mocap body; add mocap="true"', "body"
                )
            body = builder.spec.body(compiled.name)
            rest = Transform(rotations.vec3(compiled.pos), rotations.quat(compiled.quat))
        legs = _route(config, rest)
        builder.place_mocap(body.name, legs[0].start)
        return body.name, tuple(legs)

    def __init__(self, config: WaypointActorConfig, context: DeviceContext) -> None:
        name, self._legs = context.declared
        self._mocap = int(context.model.body(name).mocapid[0])
        self._ends_s = list(itertools.accumulate(leg.duration_s for leg in self._legs))
        self._loop = config.loop
        self._offset_ns = context.timestep_ns - context.world.time_ns
        speeds = (math.dist(a.xyz_m, b.xyz_m) / duration_s for a, b, duration_s in self._legs)
        self._step_ns, self._speed_mps = context.timestep_ns, config.speed_mps or max(speeds) or 1.0
        self._courtesy: RobotAvoidance | None = None
        if config.gives_way:
            self._courtesy = RobotAvoidance(
                context.model.body(name).id, config.gap_m, self._further_on
            )
            self._time_s, self._look_ns = 0.0, 0
            context.watch(self._look)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        if (courtesy := self._courtesy) and not courtesy.may_walk:
            self._offset_ns -= self._step_ns
        self._time_s = (time_ns + self._offset_ns) / NS_PER_S
        controls.mocap_pos[self._mocap], controls.mocap_quat[self._mocap] = self._at(self._time_s)
        if courtesy:
            courtesy.step_aside(_ASIDE_SHARE * self._speed_mps * self._step_ns / NS_PER_S)
            controls.mocap_pos[self._mocap, :2] += courtesy.offset_m

    def _at(self, time_s: float) -> tuple[Any, Quat]:
        total_s = self._ends_s[-1]
        time_s = time_s % total_s if self._loop else min(time_s, total_s)
        index = bisect.bisect_left(self._ends_s, time_s)
        (start, facing), (end, next_facing), duration_s = self._legs[index]
        share = 1 - (self._ends_s[index] - time_s) / duration_s
        place = [a + (b - a) * share for a, b in zip(start, end, strict=True)]
        return place, rotations.slerp(
            facing, next_facing, share
        ) if facing != next_facing else facing

    def _further_on(self, distance_m: float) -> Vec3:
        return rotations.vec3(self._at(self._time_s + distance_m / self._speed_mps)[0])

    def _look(self, world: WorldView) -> None:
        if self._courtesy and world.time_ns >= self._look_ns:
            self._look_ns = world.time_ns + to_ns(min(LOOK_S, 0.1 / self._speed_mps))
            self._courtesy.look(world)
