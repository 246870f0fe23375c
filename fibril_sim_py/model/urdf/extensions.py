"""Applies what a URDF's `<gazebo>` and `<ros2_control>` elements say of its physics."""

from ..description import Description
from ..sdf.nodes import Node

# `fibril-sim import` reports these tags as built in.
APPLIED = ("springStiffness", "springReference", "turnGravityOff", "gravity")


def apply_extensions(robot: Node, description: Description) -> None:
    """Give joints their springs and their leaders, and take the weight off links."""
    joints = {name: joint for name, joint in description.joints().items() if name}
    links = {link.name: link for link in description.world.walk()}
    for extension in robot.children("gazebo"):
        name = extension.attribute("reference")
        if joint := joints.get(name):
            stiffness = extension.number("springStiffness", joint.spring[0])
            if stiffness < 0:
                raise extension.error("a <springStiffness> must not be negative")
            joint.spring = stiffness, extension.number("springReference", joint.spring[1])
        if link := links.get(name):
            link.is_weightless |= extension.flag("turnGravityOff") or not extension.flag(
                "gravity", True
            )
    for node in robot.children("ros2_control/joint"):
        leader = node.text("param[@name='mimic']")
        if (joint := joints.get(node.name)) and leader in joints and not joint.mimic:
            joint.mimic = leader, node.number("param[@name='multiplier']", 1.0), 0.0
