"""Finds what every view marks in a plan: its robots and its goals."""

from typing import NamedTuple

from msgspec import Struct

from ..core.data.config import StackSettings
from ..core.data.samples import TWIST_COMMAND
from ..core.math.rotations import Transform, Vec3
from ..core.physics.lookup import FREE, INTERNAL, robot_roots
from ..core.plan import SimulationPlan


class Robot(NamedTuple):
    """Names a robot, its root body, its namespace, and the device that takes its twists, if any."""

    id: str
    body: int
    link: str
    namespace: str
    base: str


class Goal(NamedTuple):
    """Describes a goal: a circle around `place`, or with a `corner` the box between the two."""

    label: str
    place: Vec3
    radius_m: float = 0.0
    corner: Vec3 | None = None


class Landmarks(Struct, frozen=True):
    """Holds a plan's robots and goals, and where its stack's map lies."""

    robots: list[Robot]
    goals: list[Goal]
    stack: StackSettings


def landmarks_of(plan: SimulationPlan) -> Landmarks:
    return Landmarks(_robots(plan), _goals(plan), plan.stack)


def _robots(plan: SimulationPlan) -> list[Robot]:
    """Give the manifest's robots, or with none the floating bodies of the world's own file."""
    model = plan.model
    bases = [device for device in plan.devices if TWIST_COMMAND in device.kind.inputs]
    roots = {name: bodies[0] for name in plan.namespaces if (bodies := robot_roots(model, name))}
    if not plan.namespaces:
        floating = (model.body(body) for body in model.jnt_bodyid[model.jnt_type == FREE])
        roots = {b.name: b.id for b in floating if b.name and not b.name.startswith(INTERNAL)}
    robots: list[Robot] = []
    for name, body in roots.items():
        base = next((d.id for d in bases if d.robot == name or (not d.robot and not robots)), "")
        link = model.body(body).name.removeprefix(f"{name}/")
        robots.append(Robot(name, int(body), link, plan.namespaces.get(name, ""), base))
    return robots


def _goals(plan: SimulationPlan) -> list[Goal]:
    def in_space(numbers: tuple[float, ...]) -> Vec3:
        x, y, z = (*numbers, 0.0)[:3]
        return x, y, z

    goals = []
    for planned in plan.expectations:
        label = planned.label.partition(" (")[0]
        config = getattr(planned.config, "navigate_to", planned.config)
        if hasattr(config, "xyz_m") and hasattr(config, "within_m"):
            frame = plan.stack.map_pose.transform() if planned.is_step else Transform()
            place = (frame @ Transform(in_space(config.xyz_m))).xyz_m
            goals.append(Goal(label, place, config.within_m))
        elif region := getattr(config, "region", None):
            goals.append(Goal(label, in_space(region.min_m), 0, in_space(region.max_m)))
    return goals
