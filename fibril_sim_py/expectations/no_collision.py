"""`fibril_sim/no_collision` expects a robot to touch nothing but the floor, and not hit itself."""

import mujoco
import numpy as np

from ..core.data.config import Config, Name
from ..core.physics.geometry import LEVEL
from ..core.physics.lookup import NameResolver
from ..core.physics.world_view import WorldView
from ..core.plugin.expectation import Invariant, Margin
from ..core.raycast.ray_fan import collides
from ..errors import BadInputError
from .distance_monitor import Approach, DistanceMonitor
from .feet import feet_of
from .self_collision import SelfCollisionCheck
from .sides import Touch, geoms_of, sides_around

_PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)


class NoCollisionConfig(Config, frozen=True, kw_only=True):
    """Sets the `body` to watch, by default the whole robot, and the things to `ignore`."""

    body: Name | None = None
    ignore: tuple[Name, ...] = ()


class NoCollision(Invariant):
    """Fails once the robot or body touches anything but the floor, or collides with itself.

    The floor is whatever is fixed and bears its feet or wheels from below, so a ramp is floor too.
    """

    config_type = NoCollisionConfig

    def __init__(self, config: NoCollisionConfig, names: NameResolver) -> None:
        self._monitor = DistanceMonitor(
            names,
            lambda scope: sides_around(scope, config.body, config.ignore, "ignore"),
            without_floor=True,
        )
        model = names.model
        self._subject = config.body or names.prefix[:-1]
        self._ignored = [np.flatnonzero(geoms_of(names, n, "ignore")) for n in config.ignore]
        self._feet: set[int] = set()
        # This is made once the robot is present.
        self._self_collision: SelfCollisionCheck | None = None
        self._model = model
        # A plane pushes the same way wherever it is touched, so these pairs need no second look.
        self._planes_and_feet: set[tuple[int, ...]] = set()
        self._deepest = Approach()  # The deepest of all its collisions.
        bodies = model.geom_bodyid[self._monitor.sides.first & collides(model)]
        if not model.body_dofnum[model.body_weldid[bodies]].any():
            raise BadInputError(
                "nothing of it both moves and collides, so this cannot fail", "body"
            )

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        monitor = self._monitor
        monitor.observe(world)
        self.note_presence(self._subject, monitor.is_there)
        if not monitor.is_there:
            return None
        model, data = world.shapes(with_contacts=True)
        if self._self_collision is None:
            self._feet = set(np.flatnonzero(feet_of(model, data, monitor.sides.first)).tolist())
            self._self_collision = SelfCollisionCheck(
                model, data, monitor.sides.first, self._ignored
            )
        if model is not self._model:
            self._model = model
            self._planes_and_feet = set()
        pairs = map(tuple, data.contact.geom.tolist())
        if monitor.overlap or not self._planes_and_feet.issuperset(pairs):
            self._judge_touches(model, data)
        for overlap in self._self_collision.overlaps(model, data):
            self._note_collision(model, *overlap)
        return (False, "") if self._deepest.bodies else None

    def margin_so_far(self) -> Margin | None:
        distance_m, bodies = self._deepest
        if bodies:
            return Margin(distance_m, "m", f"{bodies[0]} touches {bodies[1]}", bodies)
        return self._monitor.margin()

    def _judge_touches(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        """Note each touch as that of a floor, or as a collision."""
        monitor = self._monitor
        touches = list(monitor.sides.contacts(data))
        if monitor.overlap and not any(touch.other == monitor.overlap[1] for touch in touches):
            # MuJoCo lets these two pass through each other, so they have no contact.
            touches.append(_touch_of(model, data, *monitor.overlap))
        for touch in touches:
            if touch.lift > LEVEL and touch.geom in self._feet and monitor.is_fixed[touch.other]:
                monitor.note_a_floor(touch.other)
                if model.geom_type.item(touch.other) == _PLANE:
                    self._planes_and_feet.add((touch.other, touch.geom))
            else:
                self._note_collision(model, touch.distance_m, touch.geom, touch.other)

    def _note_collision(
        self, model: mujoco.MjModel, distance_m: float, geom: int, other: int
    ) -> None:
        """Record a collision if it is the deepest so far."""
        if distance_m < self._deepest.distance_m:
            self._deepest = Approach.of(model, distance_m, geom, other)


def _touch_of(model: mujoco.MjModel, data: mujoco.MjData, geom: int, other: int) -> Touch:
    """Find how two geoms that overlap would push each other."""
    ends = np.zeros(6)
    distance_m = mujoco.mj_geomDistance(model, data, geom, other, 1.0, ends)
    return Touch(distance_m, geom, other, (ends[2] - ends[5]) / distance_m)
