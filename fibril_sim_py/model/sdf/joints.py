"""Converts an SDF joint into one or two MuJoCo joints, on either of its links."""

import math

from ...core.math import rotations
from ...core.math.rotations import Vec3
from ...errors import unknown
from ..description import Joint
from .frames import Frame, FrameGraph
from .nodes import Node

_KINDS = (
    "revolute",
    "continuous",
    "prismatic",
    "fixed",
    "ball",
    "universal",
    "revolute2",
    "screw",
    "gearbox",
)
_ENDLESS = 1e15


def kind_of(frame: Frame) -> str:
    kind = frame.node.attribute("type")
    if kind not in _KINDS:
        raise frame.node.error(unknown("type of joint", kind, _KINDS))
    return kind


def axis_in_world(graph: FrameGraph, frame: Frame, tag: str = "axis") -> Vec3:
    axis = frame.node.part(tag)
    if name := axis.part("xyz").attribute("expressed_in"):
        return _rotated_to_world(graph, graph.find(frame.scope, name, axis), axis)
    if axis.file.version < (1, 5) or axis.flag("use_parent_model_frame"):
        return _rotated_to_world(graph, frame.scope.frame, axis)
    return _rotated_to_world(graph, frame, axis)


def _rotated_to_world(graph: FrameGraph, frame: Frame | None, axis: Node) -> Vec3:
    return rotations.rotate(graph.in_world(frame).quat_wxyz, axis.direction("xyz", 0, 0, 1))


def joint_on(
    graph: FrameGraph, frame: Frame, name: str, link: Frame, is_child: bool
) -> Joint | None:
    """Build the joint of `link`, or give None for a fixed joint.

    Where the tree runs from the SDF child to the SDF parent, the axes are reversed.
    """
    node = frame.node
    kind = kind_of(frame)
    to_link = graph.in_world(link).inverse()
    anchor_m = to_link.apply(graph.in_world(frame).xyz_m)

    def along(tag: str, joint: Joint) -> Joint:
        axis = axis_in_world(graph, frame, tag)
        x, y, z = rotations.rotate(to_link.quat_wxyz, axis)
        joint.axis = (x, y, z) if is_child else (-x, -y, -z)
        joint.anchor_m = anchor_m
        to_joint = rotations.invert(graph.in_world(frame).quat_wxyz)
        joint.joint_frame_axis = rotations.vec3(
            [round(v, 12) + 0 for v in rotations.rotate(to_joint, axis)]
        )
        return joint

    node.ignore("physics/provide_feedback", "physics/ode/provide_feedback")
    if kind == "fixed":
        node.ignore("axis", "pose")
        return None
    if kind == "ball":
        return Joint(name, "ball", anchor_m=anchor_m)
    first = along("axis", Joint(name, "slide" if kind == "prismatic" else "hinge"))
    _read_axis(node.part("axis"), first, kind != "continuous")
    if kind in ("universal", "revolute2"):
        second = along("axis2", Joint(f"{name}_2", "hinge"))
        _read_axis(node.part("axis2"), second, True)
        if not is_child:
            first, second = second, first
        first.second = second
    elif kind == "screw":
        first.second = along("axis", Joint(f"{name}_2", "slide"))
        first.second.mimic = name, _lead_m(node) / math.tau, 0.0
    return first


def _lead_m(screw: Node) -> float:
    """Give a screw's travel per turn. The older tag is in rad/m, for a left-handed thread."""
    if screw.child("screw_thread_pitch") or not screw.number("thread_pitch"):
        return screw.number("screw_thread_pitch", 1.0)
    return -math.tau / screw.number("thread_pitch")


def _read_axis(axis: Node, joint: Joint, has_limits: bool) -> None:
    lower = axis.number("limit/lower", -math.inf, is_bounded=False)
    upper = axis.number("limit/upper", math.inf, is_bounded=False)
    effort = axis.number("limit/effort", 0, is_bounded=False)
    velocity = axis.number("limit/velocity", 0, is_bounded=False)
    if has_limits and min(-lower, upper) < _ENDLESS:
        joint.limits = lower, upper
    joint.effort = effort if 0 < effort < _ENDLESS else None
    joint.velocity = velocity if 0 < velocity < _ENDLESS else None
    joint.start = axis.number("initial_position") or None
    joint.damping = axis.number("dynamics/damping")
    joint.friction = axis.number("dynamics/friction")
    joint.spring = (
        axis.number("dynamics/spring_stiffness"),
        axis.number("dynamics/spring_reference"),
    )
    if min(joint.damping, joint.friction, joint.spring[0]) < 0:
        raise axis.error("damping, friction and stiffness must not be negative")
