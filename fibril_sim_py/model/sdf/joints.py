"""An SDF joint as one or two of MuJoCo's, on either of its links."""

import math

from ...core.math import rotations
from ...core.math.rotations import Vec3
from ...errors import unknown
from ..description import Joint
from .frames import Frame, FrameGraph
from .nodes import Node

KINDS = ("revolute", "continuous", "prismatic", "fixed", "ball", "universal", "revolute2", "screw")
_ENDLESS = 1e15


def kind_of(frame: Frame) -> str:
    if (kind := frame.node.attribute("type")) not in (*KINDS, "gearbox"):
        raise frame.node.error(unknown("type of joint", kind, KINDS))
    return kind


def axis_in_world(graph: FrameGraph, frame: Frame, tag: str = "axis") -> Vec3:
    axis = frame.node.part(tag)
    if name := axis.part("xyz").attribute("expressed_in"):
        return _turned(graph, graph.find(frame.scope, name, axis), axis)
    if axis.file.version < (1, 5) or axis.flag("use_parent_model_frame"):
        return _turned(graph, frame.scope.frame, axis)
    return _turned(graph, frame, axis)


def _turned(graph: FrameGraph, frame: Frame | None, axis: Node) -> Vec3:
    return rotations.rotate(graph.in_world(frame).quat_wxyz, axis.direction("xyz", 0, 0, 1))


def joint_on(
    graph: FrameGraph, frame: Frame, name: str, link: Frame, is_child: bool
) -> Joint | None:
    """None for a fixed one. Where the tree goes from child to parent, the axes turn round."""
    node, kind = frame.node, kind_of(frame)
    to_link = graph.in_world(link).inverse()
    anchor_m = to_link.apply(graph.in_world(frame).xyz_m)

    def along(tag: str, joint: Joint) -> Joint:
        axis = axis_in_world(graph, frame, tag)
        x, y, z = rotations.rotate(to_link.quat_wxyz, axis)
        joint.axis, joint.anchor_m = (x, y, z) if is_child else (-x, -y, -z), anchor_m
        to_joint = rotations.invert(graph.in_world(frame).quat_wxyz)
        joint.joint_frame_axis = rotations.vec3(
            [round(v, 12) + 0 for v in rotations.rotate(to_joint, axis)]
        )
        return joint

    if kind == "fixed":
        return None
    if kind == "ball":
        return Joint(name, "ball", anchor_m=anchor_m)
    first = along("axis", Joint(name, "slide" if kind == "prismatic" else "hinge"))
    _read_axis(node.part("axis"), first, kind != "continuous")
    if kind in ("universal", "revolute2"):
        second = along("axis2", Joint(f"{name}_2", "hinge"))
        _read_axis(node.part("axis2"), second, True)
        first, second = (first, second) if is_child else (second, first)
        first.second = second
    elif kind == "screw":
        first.second = along("axis", Joint(f"{name}_2", "slide"))
        first.second.mimic = name, _lead_m(node) / math.tau, 0.0
    return first


def _lead_m(screw: Node) -> float:
    """For each turn. The older tag is in rad/m, for a left-handed thread."""
    if screw.child("screw_thread_pitch") or not screw.number("thread_pitch"):
        return screw.number("screw_thread_pitch", 1.0)
    return -math.tau / screw.number("thread_pitch")


def _read_axis(axis: Node, joint: Joint, has_limits: bool) -> None:
    lower, upper, effort, velocity = (
        axis.number(f"limit/{tag}", default, is_bounded=False)
        for tag, default in (
            ("lower", -math.inf),
            ("upper", math.inf),
            ("effort", 0),
            ("velocity", 0),
        )
    )
    if has_limits and min(-lower, upper) < _ENDLESS:
        joint.limits = lower, upper
    joint.effort, joint.velocity = (v if 0 < v < _ENDLESS else None for v in (effort, velocity))
    joint.damping, joint.friction = (
        axis.number(f"dynamics/{tag}") for tag in ("damping", "friction")
    )
    joint.spring = (
        axis.number("dynamics/spring_stiffness"),
        axis.number("dynamics/spring_reference"),
    )
    if min(joint.damping, joint.friction, joint.spring[0]) < 0:
        raise axis.error("damping, friction and stiffness must not be negative")
