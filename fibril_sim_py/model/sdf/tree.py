"""SDF's links and joints, which may form any graph, as trees and ties that close their loops."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.math import rotations
from ...core.math.linalg import product
from ..description import MAX_LINKS, Description, Joint, Link, Tie
from .contents import Contents
from .frames import Frame, Scope
from .joints import axis_in_world, joint_on, kind_of
from .links import LinkReader

_CAN_CLOSE_A_LOOP = ("revolute", "continuous", "ball")
_HINGE_M = 0.05  # How far apart the two points are that stand for a hinge in a loop.
_MAX_UNCOLLIDING = 300  # Links of one model. The pairs of more would take too long.


class _Edge(NamedTuple):
    """A link of None is the world."""

    joint: Frame
    parent: Frame | None
    child: Frame | None


class Trees:
    """In a world each model has a body of its own name, at its frame, with its links below that.

    A robot has none, and its names lose `prefix`.
    """

    def __init__(
        self, contents: Contents, description: Description, reader: LinkReader, prefix: str = ""
    ) -> None:
        self._graph, self._description, self._reader = contents.graph, description, reader
        self._prefix = prefix
        self._made: dict[Frame, Link] = {}
        self._holders: dict[Scope, Link] = {}

    def plant(self, models: Sequence[Scope]) -> None:
        graph, chosen = self._graph, set(models)
        links = [link for link in graph.links.values() if link.scope.top in chosen]
        if sum(not link.scope.is_static for link in links) > MAX_LINKS:
            raise links[-1].node.error(f"more links move than the limit of {MAX_LINKS}")
        edges = self._edges(set(links))
        neighbours, closing = _spanning(edges)
        for link in links:
            if link.scope.is_static:
                self._hang(link, None, None)
        self._grow([None, *self._made], neighbours)
        children = {edge.child for edge in edges if edge not in closing}
        for link in sorted(links, key=children.__contains__):
            if link not in self._made:
                self._float(link)
                self._grow([link], neighbours)
        for edge in closing:
            self._close(edge)
        self._couple(
            [joint for joint in graph.joints.values() if self._ends(joint)[1] in self._made]
        )
        self._keep_apart(links)
        self._add_frames()

    def _name(self, frame: Frame) -> str:
        return frame.name.removeprefix(self._prefix)

    def _ends(self, joint: Frame) -> list[Frame | None]:
        if not joint.node.text("child"):
            raise joint.node.error(f'joint "{joint.node.name}" has no <child>')
        names = (joint.node.text(end) or "world" for end in ("parent", "child"))
        return [self._graph.link_of(self._graph.find(joint.scope, n, joint.node)) for n in names]

    def _edges(self, links: set[Frame]) -> list[_Edge]:
        edges = []
        for joint in self._graph.joints.values():
            if joint.scope.prefix and not joint.name.startswith(self._prefix):
                continue
            ends = self._ends(joint)
            if ends[0] is ends[1]:
                raise joint.node.error(f'joint "{joint.node.name}" joins a link to itself')
            if all(end is None or end in links for end in ends):
                if kind_of(joint) != "gearbox":
                    edges.append(_Edge(joint, *ends))
            elif not links.isdisjoint(ends):
                self._description.warn(
                    f'left out: joint "{joint.name}", to a model that is not here'
                )
        return edges

    def _hang(self, frame: Frame, parent: Frame | None, joint: Joint | None) -> None:
        """With no parent, from its model's body."""
        is_fixed = frame.scope.is_static
        link = self._made[frame] = self._reader.link(frame, self._name(frame), is_fixed)
        link.joint, above = joint, self._made[parent] if parent else self._holder(frame.scope.top)
        origin = parent or frame.scope.top.frame
        if self._prefix and not parent:  # A robot's own pose is kept.
            origin = None
        link.pose_in_parent = self._graph.in_world(origin).inverse() @ self._graph.in_world(frame)
        above.children.append(link)

    def _holder(self, model: Scope) -> Link:
        world = self._description.world
        if self._prefix or not model.frame:
            return world
        if model not in self._holders:
            self._holders[model] = Link(model.frame.name, self._graph.in_world(model.frame))
            world.children.append(self._holders[model])
        return self._holders[model]

    def _float(self, frame: Frame) -> None:
        """A model's body moves with its first loose link; any other is a thing of its own."""
        model, world = frame.scope.top, self._description.world
        is_first = model not in self._holders and not self._prefix
        self._hang(frame, None, None)
        if is_first:
            self._holders[model].joint = Joint("", "free")
            return
        link = self._holder(model).children.pop()
        link.joint, link.pose_in_parent = Joint("", "free"), self._graph.in_world(frame)
        world.children.append(link)

    def _grow(
        self, reached: list[Frame | None], neighbours: dict[Frame | None, list[_Edge]]
    ) -> None:
        for near in reached:
            for edge in neighbours[near]:
                far = edge.child if edge.parent is near else edge.parent
                if far and far not in self._made:
                    name = self._name(edge.joint)
                    self._hang(
                        far, near, joint_on(self._graph, edge.joint, name, far, far is edge.child)
                    )
                    reached.append(far)

    def _close(self, edge: _Edge) -> None:
        kind, name, graph = kind_of(edge.joint), self._name(edge.joint), self._graph
        first, second = (edge.child, edge.parent) if edge.child else (edge.parent, None)
        assert first
        if kind not in ("fixed", *_CAN_CLOSE_A_LOOP):
            raise edge.joint.node.error(
                f'joint "{name}" closes a loop, which a {kind} joint cannot'
            )
        names = self._made[first].name, self._made[second].name if second else "world"
        self._description.never_collide.update([names] if second else [])
        if kind == "fixed":
            self._description.ties.append(Tie(*names, None))
            return
        along = np.multiply(axis_in_world(graph, edge.joint), _HINGE_M / 2)
        middle, to_link = graph.in_world(edge.joint).xyz_m, graph.in_world(first).inverse()
        for point in [middle] if kind == "ball" else [along + middle, middle - along]:
            self._description.ties.append(Tie(*names, to_link.apply(point)))
        self._description.tell(f'joint "{name}" closes a loop, so it has no limits, drive or state')

    def _couple(self, frames: list[Frame]) -> None:
        joints = self._description.joints()
        for frame in frames:
            node, joint = frame.node, joints.get(self._name(frame))
            if kind_of(frame) == "gearbox":
                self._gear(frame)
            for mimic in node.children("axis/mimic") if joint else ():
                leader = (frame.scope.prefix + mimic.attribute("joint")).removeprefix(self._prefix)
                leader += "_2" * (mimic.attribute("axis") == "axis2")
                ratio = mimic.number("multiplier", 1.0)
                offset = mimic.number("offset") - ratio * mimic.number("reference")
                joints[self._name(frame)].mimic = leader, ratio, offset

    def _gear(self, frame: Frame) -> None:
        """Its child turns by minus the ratio, for each turn of its parent."""
        hinges, ratio = [], -frame.node.number("gearbox_ratio", 1.0)
        for end, tag in zip(self._ends(frame), ("axis", "axis2"), strict=True):
            joint = self._made[end].joint if end in self._made else None
            if not joint or joint.kind != "hinge":
                text = (
                    f'left out: gearbox "{frame.name}", since a link of it has no hinge of its own'
                )
                return self._description.warn(text)
            own = rotations.rotate(self._graph.in_world(end).quat_wxyz, joint.axis)
            ratio *= 1 if product(own, axis_in_world(self._graph, frame, tag)) >= 0 else -1
            hinges.append(joint)
        hinges[1].mimic = hinges[0].name, ratio, 0.0

    def _keep_apart(self, links: list[Frame]) -> None:
        """The links of one model pass through each other, unless one has `<self_collide>`."""
        ghosts = defaultdict(list)
        for frame in links:
            is_solid = any(shape.collides for shape in self._made[frame].shapes)
            scope = frame.scope
            if is_solid and not (
                scope.is_static or frame.node.flag("self_collide", scope.self_collides)
            ):
                ghosts[scope.top].append(self._made[frame].name)
        for names in ghosts.values():
            if len(names) <= _MAX_UNCOLLIDING:
                self._description.never_collide.update(itertools.combinations(names, 2))

    def _add_frames(self) -> None:
        """A robot's own frames can bear sensors, and are in tf."""
        graph = self._graph
        for frame in graph.others.values() if self._prefix else ():
            if frame.inner or not frame.name.startswith(self._prefix) or frame.name in graph.links:
                continue
            if (link := graph.link_of(frame)) in self._made:
                pose = graph.in_world(link).inverse() @ graph.in_world(frame)
                self._made[link].children.append(Link(self._name(frame), pose))


def _spanning(edges: list[_Edge]) -> tuple[dict[Frame | None, list[_Edge]], list[_Edge]]:
    """The edges of a forest, by either end; and those that would close a loop in it."""
    groups: dict[Frame | None, Frame | None] = {}

    def group(link: Frame | None) -> Frame | None:
        found = None if link is None or link.scope.is_static else link
        while found in groups:
            found = groups[found]
        return found

    neighbours, closing = defaultdict[Frame | None, list[_Edge]](list), []
    for edge in sorted(edges, key=lambda edge: kind_of(edge.joint) in _CAN_CLOSE_A_LOOP):
        if (above := group(edge.parent)) is not (below := group(edge.child)):
            groups[below] = above
            neighbours[edge.parent].append(edge)
            neighbours[edge.child].append(edge)
        elif any(end and not end.scope.is_static for end in edge[1:]):
            closing.append(edge)
    return neighbours, closing
