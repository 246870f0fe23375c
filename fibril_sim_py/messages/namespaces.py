"""Gives separate namespaces to robots whose frames or descriptions would otherwise collide."""

import re
from collections import defaultdict

from ..core.physics.lookup import INTERNAL
from ..core.plan import SimulationPlan
from ..model.inspection.joint_report import bodies_by_robot
from .config import RosConfig

_DESCRIPTION = "/robot_description"  # No link has this name.


def separate_namespaces(
    plan: SimulationPlan, config: RosConfig
) -> tuple[dict[str, str], list[str]]:
    """Give each robot's namespace, and a warning if any differs from the manifest's."""
    namespaces = dict(plan.namespaces)
    taken: dict[str, set[str]] = defaultdict(set)
    bodies = bodies_by_robot(plan.model)
    for robot_id in plan.namespaces:
        is_described = config.publish_description and plan.source.robots[robot_id].urdf
        names = {_DESCRIPTION} if is_described else set()
        if config.publish_tf:
            links = (plan.model.body(body).name for body in bodies[robot_id])
            names |= {link.partition("/")[2] for link in links if not link.startswith(INTERNAL)}
        while names & taken[namespaces[robot_id].strip("/")]:
            namespaces[robot_id] = f"{namespaces[robot_id]}/{ros_name(robot_id)}".lstrip("/")
        taken[namespaces[robot_id].strip("/")] |= names
    moved = [
        f'"{robot_id}" gets {namespace}'
        for robot_id, namespace in namespaces.items()
        if namespace != plan.namespaces[robot_id]
    ]
    if not moved:
        return namespaces, []
    return namespaces, [
        "robots that would share frames or a description need different namespaces, so "
        f"{', '.join(moved[:3])}{', and so on' if len(moved) > 3 else ''}"
    ]


def ros_name(text: str) -> str:
    """Give the nearest name to `text` that ROS allows in a topic."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", text)
    return f"n{name}" if name[0].isdigit() else name
