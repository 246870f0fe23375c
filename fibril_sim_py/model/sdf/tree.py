"""Turns SDF's links and joints, which may form any graph, into trees and loop-closing ties."""

import itertools
import math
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
_MAX_EXCLUDED_PAIRS = 50_000  # In one model. More would take too long.


class _Edge(NamedTuple):
    """A joint with the two links that it connects. A link of None is the world."""

    joint: Frame
    parent: Frame | None
    child: Frame | None


class Trees:
    """Builds the kinematic trees of SDF models in a description.

    In a world, each model has a body of its own name at its frame, with its links below that. A
    robot has no such body, and `prefix` is removed from its names.
    """

    def __init__(
        self, contents: Contents, description: Description, reader: LinkReader, prefix: str = ""
    ) -> None:
        self._graph = contents.graph
        self._description = description
        self._reader = reader
        self._prefix = prefix
        self._links: dict[Frame, Link] = {}
        self._model_bodies: dict[Scope, Link] = {}
        self._rigid_roots: dict[Frame, Frame] = {}  # The highest link that each is fixed to.

    def add_models(self, models: Sequence[Scope]) -> None:
        """Add these models' links, joints and constraints to the description."""
        graph = self._graph
        chosen = set(models)
        links = [link for link in graph.links.values() if link.scope.top in chosen]
        if sum(not link.scope.is_static for link in links) > MAX_LINKS:
            raise links[-1].node.error(f"more links move than the limit of {MAX_LINKS}")
        edges = self._edges(set(links))
        neighbours, closing = _spanning_forest(edges)
        for link in links:
            if link.scope.is_static:
                self._attach(link, None, None)
        self._attach_reachable([None, *self._links], neighbours)
        children = {edge.child for edge in edges if edge not in closing}
        for link in sorted(links, key=children.__contains__):
            if link not in self._links:
                self._attach_floating(link)
                self._attach_reachable([link], neighbours)
        for edge in closing:
            self._close_loop(edge)
        self._couple_joints(
            [joint for joint in graph.joints.values() if self._ends(joint)[1] in self._links]
        )
        self._exclude_self_collisions(links)
        self._add_frames()

    def _name(self, frame: Frame) -> str:
        return frame.name.removeprefix(self._prefix)

    def _ends(self, joint: Frame) -> list[Frame | None]:
        """Give a joint's parent link and child link. None is the world."""
        if not joint.node.text("child"):
            raise joint.node.error(f'joint "{joint.node.name}" has no <child>')
        names = (joint.node.text(end) or "world" for end in ("parent", "child"))
        return [self._graph.link_of(self._graph.find(joint.scope, n, joint.node)) for n in names]

    def _edges(self, links: set[Frame]) -> list[_Edge]:
        """List the joints among these links and the world, apart from gearboxes."""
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

    def _attach(self, frame: Frame, parent: Frame | None, joint: Joint | None) -> None:
        """Read a link and attach it to its parent or, with no parent, to its model's body."""
        is_fixed = frame.scope.is_static
        link = self._links[frame] = self._reader.link(frame, self._name(frame), is_fixed)
        link.joint = joint
        self._rigid_roots[frame] = self._rigid_roots[parent] if parent and not joint else frame
        above = self._links[parent] if parent else self._model_body(frame.scope.top)
        origin = parent or frame.scope.top.frame
        if self._prefix and not parent:  # A robot's own pose is kept.
            origin = None
        link.pose_in_parent = self._graph.in_world(origin).inverse() @ self._graph.in_world(frame)
        above.children.append(link)

    def _model_body(self, model: Scope) -> Link:
        """Give the body that holds a model's root links, and create it at first use."""
        world = self._description.world
        if self._prefix or not model.frame:
            return world
        if model not in self._model_bodies:
            self._model_bodies[model] = Link(model.frame.name, self._graph.in_world(model.frame))
            world.children.append(self._model_bodies[model])
        return self._model_bodies[model]

    def _attach_floating(self, frame: Frame) -> None:
        """Attach a root link that is not fixed to anything.

        A model's body moves with its first such link. Any other becomes a free body of its own.
        """
        model = frame.scope.top
        world = self._description.world
        is_first = model not in self._model_bodies and not self._prefix
        self._attach(frame, None, None)
        if is_first:
            self._model_bodies[model].joint = Joint("", "free")
            return
        link = self._model_body(model).children.pop()
        link.joint = Joint("", "free")
        link.pose_in_parent = self._graph.in_world(frame)
        world.children.append(link)

    def _attach_reachable(
        self, reached: list[Frame | None], neighbours: dict[Frame | None, list[_Edge]]
    ) -> None:
        """Attach every link that joints connect to the `reached` links, breadth first."""
        for near in reached:
            for edge in neighbours[near]:
                far = edge.child if edge.parent is near else edge.parent
                if far and far not in self._links:
                    name = self._name(edge.joint)
                    joint = joint_on(self._graph, edge.joint, name, far, far is edge.child)
                    self._attach(far, near, joint)
                    reached.append(far)

    def _close_loop(self, edge: _Edge) -> None:
        """Replace a joint that closes a loop with ties: a weld, one point, or two for a hinge."""
        kind = kind_of(edge.joint)
        name = self._name(edge.joint)
        graph = self._graph
        first, second = (edge.child, edge.parent) if edge.child else (edge.parent, None)
        assert first
        if kind not in ("fixed", *_CAN_CLOSE_A_LOOP):
            raise edge.joint.node.error(
                f'joint "{name}" closes a loop, which a {kind} joint cannot'
            )
        names = self._links[first].name, self._links[second].name if second else "world"
        if second:
            self._description.never_collide.add(names)
        if kind == "fixed":
            self._description.ties.append(Tie(*names, None))
            return
        along = np.multiply(axis_in_world(graph, edge.joint), _HINGE_M / 2)
        middle = graph.in_world(edge.joint).xyz_m
        to_link = graph.in_world(first).inverse()
        points = [middle] if kind == "ball" else [along + middle, middle - along]
        for point in points:
            self._description.ties.append(Tie(*names, to_link.apply(point)))
        self._description.tell(f'joint "{name}" closes a loop, so it has no limits, drive or state')

    def _couple_joints(self, frames: list[Frame]) -> None:
        """Turn the gearboxes and `<mimic>` elements of these joints into mimic rules."""
        joints = self._description.joints()
        for frame in frames:
            node = frame.node
            joint = joints.get(self._name(frame))
            if kind_of(frame) == "gearbox":
                self._couple_gearbox(frame)
            if not joint:
                continue
            for mimic in node.children("axis/mimic"):
                leader = (frame.scope.prefix + mimic.attribute("joint")).removeprefix(self._prefix)
                if mimic.attribute("axis") == "axis2":
                    leader += "_2"
                ratio = mimic.number("multiplier", 1.0)
                offset = mimic.number("offset") - ratio * mimic.number("reference")
                joints[self._name(frame)].mimic = leader, ratio, offset

    def _couple_gearbox(self, frame: Frame) -> None:
        """Couple two hinges: the child turns by minus the ratio for each turn of the parent."""
        hinges = []
        ratio = -frame.node.number("gearbox_ratio", 1.0)
        for end, tag in zip(self._ends(frame), ("axis", "axis2"), strict=True):
            joint = self._links[end].joint if end in self._links else None
            if not joint or joint.kind != "hinge":
                text = (
                    f'left out: gearbox "{frame.name}", since a link of it has no hinge of its own'
                )
                return self._description.warn(text)
            own = rotations.rotate(self._graph.in_world(end).quat_wxyz, joint.axis)
            ratio *= 1 if product(own, axis_in_world(self._graph, frame, tag)) >= 0 else -1
            hinges.append(joint)
        hinges[1].mimic = hinges[0].name, ratio, 0.0

    def _exclude_self_collisions(self, links: list[Frame]) -> None:
        """Let the links of one model pass through each other, unless one has `<self_collide>`.

        Links that are fixed to each other never collide in MuJoCo, so those pairs are not listed.
        """
        models: dict[Scope, dict[Frame, list[str]]] = defaultdict(lambda: defaultdict(list))
        for frame in links:
            is_solid = any(shape.collides for shape in self._links[frame].shapes)
            scope = frame.scope
            if not is_solid or scope.is_static:
                continue
            if not frame.node.flag("self_collide", scope.self_collides):
                models[scope.top][self._rigid_roots[frame]].append(self._links[frame].name)
        for model, groups in models.items():
            sizes = list(map(len, groups.values()))
            count = math.comb(sum(sizes), 2) - sum(math.comb(size, 2) for size in sizes)
            if count > _MAX_EXCLUDED_PAIRS:
                raise (model.frame or next(iter(groups))).node.error(
                    f'model "{model.prefix.removesuffix("::")}" has {count:,} pairs of links that '
                    f"must pass through each other, and the limit is {_MAX_EXCLUDED_PAIRS:,}; "
                    "split it into several models, or give it <self_collide>true</self_collide>"
                )
            for first, second in itertools.combinations(groups.values(), 2):
                self._description.never_collide.update(itertools.product(first, second))

    def _add_frames(self) -> None:
        """Add a robot's own frames as links, so that they can carry sensors and appear in tf."""
        if not self._prefix:
            return
        graph = self._graph
        for frame in graph.others.values():
            if frame.inner or not frame.name.startswith(self._prefix) or frame.name in graph.links:
                continue
            if (link := graph.link_of(frame)) in self._links:
                pose = graph.in_world(link).inverse() @ graph.in_world(frame)
                self._links[link].children.append(Link(self._name(frame), pose))


def _spanning_forest(edges: list[_Edge]) -> tuple[dict[Frame | None, list[_Edge]], list[_Edge]]:
    """Give the edges of a spanning forest by either end, and the edges that would close a loop."""
    groups: dict[Frame | None, Frame | None] = {}

    def group(link: Frame | None) -> Frame | None:
        found = None if link is None or link.scope.is_static else link
        while found in groups:
            found = groups[found]
        return found

    neighbours = defaultdict[Frame | None, list[_Edge]](list)
    closing = []
    for edge in sorted(edges, key=lambda edge: kind_of(edge.joint) in _CAN_CLOSE_A_LOOP):
        above = group(edge.parent)
        below = group(edge.child)
        if above is not below:
            groups[below] = above
            neighbours[edge.parent].append(edge)
            neighbours[edge.child].append(edge)
        elif any(end and not end.scope.is_static for end in edge[1:]):
            closing.append(edge)
    return neighbours, closing
