"""The `fibril_sim/waypoint_actor` device moves a person or cart along a route, facing forwards."""

import bisect
import itertools
import math
from typing import Annotated, NamedTuple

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

_PERSON_RADIUS_M = 0.2
_PERSON_HEIGHT_M = 1.7
_ASIDE_SHARE = 0.7  # An actor steps aside at this share of its walking speed.
_Waypoint = Annotated[tuple[float, ...], Meta(min_length=2, max_length=3)]


class WaypointActorConfig(Config, frozen=True, kw_only=True):
    """Sets an actor's route, and either its speed or its time at each waypoint.

    Without a `body`, a cylinder of a person's size is added. With `gives_way`, the actor steps
    aside or waits to keep `gap_m` from robots.
    """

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
    """A leg is a straight walk or a turn on the spot."""

    start: Transform
    end: Transform
    duration_s: float


def _timetable(config: WaypointActorConfig, points: list[Vec3], rest: Transform) -> list[_Leg]:
    """Give the legs of a route that has a time for each waypoint.

    The actor waits at the first waypoint until that one's time, and a loop jumps back to there.
    """
    times_s = config.times_s or ()
    headings = config.headings_rad
    legs = []
    facing = rest.quat_wxyz
    for start, end in [(0, 0), *itertools.pairwise(range(len(points)))]:
        x, y, _ = points[start]
        next_x, next_y, _ = points[end]
        if (x, y) != (next_x, next_y):
            facing = rotations.from_yaw(math.atan2(next_y - y, next_x - x))
        first, last = (
            Transform(points[i], rotations.from_yaw(headings[i]) if headings else facing)
            for i in (start, end)
        )
        duration_s = times_s[end] - (times_s[start] if end else 0)
        if duration_s:
            legs.append(_Leg(first, last, duration_s))
    return legs or [_Leg(last, last, 1.0)]


def _route(config: WaypointActorConfig, rest: Transform) -> list[_Leg]:
    """Give the legs of the route. `rest` is the body's pose in the model."""
    # A waypoint without a Z keeps the body's own height.
    points = [rotations.vec3((*point, rest.xyz_m[2])[:3]) for point in config.waypoints_m]
    if config.speed_mps is None:
        return _timetable(config, points, rest)
    if config.loop:
        points.append(points[0])
    walks = []
    heading = rest.quat_wxyz
    for start, end in itertools.pairwise(points):
        if start[:2] != end[:2]:
            heading = rotations.from_yaw(math.atan2(end[1] - start[1], end[0] - start[0]))
        if start != end:
            duration_s = math.dist(start, end) / config.speed_mps
            walks.append(_Leg(Transform(start, heading), Transform(end, heading), duration_s))
    legs = []
    next_walks = walks[1:]
    if config.loop and walks:
        next_walks.append(walks[0])
    for walk, following in itertools.zip_longest(walks, next_walks):
        legs.append(walk)
        if following and config.turn_s and not walk.end.is_near(following.start):
            legs.append(_Leg(walk.end, following.start, config.turn_s))
    still = Transform(points[0], rest.quat_wxyz)
    return legs or [_Leg(still, still, 1.0)]


class WaypointActor(Device):
    """Moves a mocap body along its route, and gives way to robots if it is set to."""

    config_type = WaypointActorConfig
    declared_type = tuple[str, tuple[_Leg, ...]]
    looks_while_actuating = False

    @classmethod
    def declare(
        cls, config: WaypointActorConfig, builder: ModelBuilder
    ) -> tuple[str, tuple[_Leg, ...]]:
        if config.body is None:
            body = builder.spec.worldbody.add_body(name=builder.device_id)
            rest = Transform()
            body.mocap = True
            half_m = _PERSON_HEIGHT_M / 2
            person = body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, rgba=(0.9, 0.5, 0.1, 1))
            person.size = (_PERSON_RADIUS_M, half_m, 0)
            person.pos = (0, 0, half_m)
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
        self._step_ns = context.timestep_ns
        self._speed_mps = config.speed_mps or max(speeds) or 1.0
        self._avoidance: RobotAvoidance | None = None
        if config.gives_way:
            self._avoidance = RobotAvoidance(
                context.model.body(name).id, config.gap_m, self._position_ahead
            )
            self._time_s = 0.0
            self._next_look_ns = 0
            context.watch(self._update_avoidance)

    def actuate(self, controls: Controls, time_ns: int) -> None:
        avoidance = self._avoidance
        if avoidance and not avoidance.may_walk:
            self._offset_ns -= self._step_ns
        self._time_s = (time_ns + self._offset_ns) / NS_PER_S
        controls.mocap_pos[self._mocap], controls.mocap_quat[self._mocap] = self._pose_at(
            self._time_s
        )
        if avoidance:
            avoidance.step_aside(_ASIDE_SHARE * self._speed_mps * self._step_ns / NS_PER_S)
            controls.mocap_pos[self._mocap, :2] += avoidance.offset_m

    def _pose_at(self, time_s: float) -> tuple[list[float], Quat]:
        """Give the position and the orientation on the route at a time."""
        total_s = self._ends_s[-1]
        time_s = time_s % total_s if self._loop else min(time_s, total_s)
        index = bisect.bisect_left(self._ends_s, time_s)
        (start, facing), (end, next_facing), duration_s = self._legs[index]
        share = 1 - (self._ends_s[index] - time_s) / duration_s
        position = [a + (b - a) * share for a, b in zip(start, end, strict=True)]
        if facing != next_facing:
            facing = rotations.slerp(facing, next_facing, share)
        return position, facing

    def _position_ahead(self, distance_m: float) -> Vec3:
        """Give the position on the route after a further distance."""
        return rotations.vec3(self._pose_at(self._time_s + distance_m / self._speed_mps)[0])

    def _update_avoidance(self, world: WorldView) -> None:
        """Look for obstacles again, if that is due."""
        if self._avoidance and world.time_ns >= self._next_look_ns:
            self._next_look_ns = world.time_ns + to_ns(min(LOOK_S, 0.1 / self._speed_mps))
            self._avoidance.look(world)
