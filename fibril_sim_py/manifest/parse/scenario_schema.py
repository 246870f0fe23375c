"""Defines the keys of a manifest's `objects` and `events`."""

from typing import Annotated, Any

from msgspec import Meta

from ...core.data.config import Config, Id, Name, NonNegative, Pose, Region
from ...core.data.events import VERBS, Fault, Push, RegionTrigger, Remove, SetPose, Switch
from ...core.math.rotations import ZERO, Vec3
from ...model.solver_options import Friction

MAX_OBJECTS = 5000
Count = Annotated[int, Meta(ge=0, le=MAX_OBJECTS)]
_Length = Annotated[float, Meta(ge=1e-4, le=1e5)]
_Fraction = Annotated[float, Meta(ge=0, le=1)]
_Time = Annotated[float, Meta(ge=0, le=1e9)]
_SHAPES = ("box_m", "cylinder_m", "sphere_m", "path")


class ShapeKeys(Config, frozen=True, kw_only=True):
    """Describes an object's shape, mass, surface and pose.

    A box has its full sizes, a cylinder its radius and height, and a sphere its radius.
    """

    id: Id
    box_m: tuple[_Length, _Length, _Length] | None = None
    cylinder_m: tuple[_Length, _Length] | None = None
    sphere_m: _Length | None = None
    path: Name | None = None
    mass_kg: Annotated[float, Meta(ge=1e-6, le=1e9)] | None = None
    fixed: bool = False
    friction: Friction | None = None
    rgba: tuple[_Fraction, _Fraction, _Fraction, _Fraction] | None = None
    pose: Pose | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, key) is not None for key in _SHAPES) > 1:
            raise ValueError(f"give only one of {', '.join(_SHAPES)}")
        if not self.has_shape and (self.mass_kg or self.rgba or self.friction is not None):
            raise ValueError(f"give one of {', '.join(_SHAPES)}")

    @property
    def has_shape(self) -> bool:
        return any(getattr(self, key) is not None for key in _SHAPES)


class ObjectEntry(ShapeKeys, frozen=True, kw_only=True):
    """Places an object in the world, or scatters `count` of them over a `region`."""

    count: Count | None = None
    region: Region | None = None
    keep_out: tuple[Region, ...] = ()
    clearance_m: NonNegative = 0.0
    group: Id | None = None
    absent: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.has_shape:
            raise ValueError(f"give one of {', '.join(_SHAPES)}")
        if (self.keep_out or self.clearance_m) and not self.region:
            raise ValueError("clearance_m and keep_out go together with a region")
        if self.group and (self.path or self.mass_kg):
            raise ValueError("only fixed boxes, cylinders and spheres can be of a group")


class SpawnEntry(ShapeKeys, frozen=True, kw_only=True):
    """Adds an object during a run. With no shape, it brings back an entity that is absent."""

    velocity_mps: Vec3 = ZERO
    angular_velocity_radps: Vec3 = ZERO


class EventKeys(Config, frozen=True, kw_only=True):
    """Says what an event does. Exactly one of its keys must be given."""

    set_pose: SetPose | None = None
    push: Push | None = None
    spawn: SpawnEntry | None = None
    remove: Remove | None = None
    fault: Fault | None = None
    switch: Switch | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, verb) is not None for verb in VERBS.values()) != 1:
            raise ValueError(f"an event has exactly one of {', '.join(VERBS.values())}")

    @property
    def verb(self) -> str:
        """Give the name of the one key that is set."""
        return next(verb for verb in VERBS.values() if getattr(self, verb) is not None)

    @property
    def keys(self) -> Any:
        """Give the value of the one key that is set."""
        return getattr(self, self.verb)


class EventEntry(EventKeys, frozen=True, kw_only=True):
    """Schedules an event at the time `at_s`, or for when a condition holds.

    With `when`, it waits for that condition from `at_s` on, and then for `after_s` more. With
    `after`, `at_s` counts from when that step or goal is met.
    """

    id: Id | None = None
    after: Id | None = None
    at_s: _Time | None = None
    when: RegionTrigger | None = None
    after_s: _Time = 0.0
    optional: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.is_conditional and (self.at_s is None or self.after_s):
            raise ValueError("give at_s; or when or after, and perhaps after_s")

    @property
    def is_conditional(self) -> bool:
        """Tell whether its time is known only in the run."""
        return bool(self.when or self.after)
