"""Arranges the tf frames of one namespace so that no frame has two parents."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from ..core.math import rotations
from ..core.math.rotations import Transform
from ..core.physics.lookup import INTERNAL, has_dofs, is_mocap
from ..errors import BadInputError

if TYPE_CHECKING:
    import mujoco

Edge = tuple[str, str]  # Parent and child.
Poses = tuple[list[list[float]], list[list[float]]]  # Positions and quaternions, by body.
_IDENTITY = Transform()


class Place(NamedTuple):
    """Locates a frame by a body of the model and an offset from that body."""

    body: int
    offset: Transform = Transform()

    def is_at(self, other: "Place") -> bool:
        return self.body == other.body and self.offset.is_near(other.offset)


def place_of_site(model: "mujoco.MjModel", name: str) -> Place:
    site = model.site(name)
    return Place(
        int(site.bodyid[0]), Transform(rotations.vec3(site.pos), rotations.quat(site.quat))
    )


class TfTree:
    """Collects frames and the links between them, and then decides which end of each is parent."""

    def __init__(self, model: "mujoco.MjModel", robot_ids: Iterable[str]) -> None:
        self._model = model
        self._robot_ids = set(robot_ids)
        self._places: dict[str, Place] = {}
        self._neighbors: dict[str, list[str]] = defaultdict(list)
        self._top_frames: list[str] = []  # The world, and the free or mocap bodies in it.
        self._spare_frames: dict[str, Place] = {}
        self._roots: dict[str, str | None] = {}  # Each with its parent, if a bridge sends that.

    def body_name(self, body: int) -> str:
        """Give a body's name in tf, which lacks the prefix of its robot."""
        name = self._model.body(body).name
        robot, _, link = name.partition("/")
        if robot in self._robot_ids and link:
            name = link
        return str(name) or f"body_{body}"

    def is_name_taken(self, name: str, place: Place) -> bool:
        """Tell whether the name already belongs to another place.

        That may be a frame that has been added, or a body of the same kinematic tree.
        """
        if name in self._places:
            return not self._places[name].is_at(place)
        roots = self._model.body_rootid
        bodies = [b for b in range(self._model.nbody) if roots[b] == roots[place.body]]
        return any(self.body_name(b) == name and not place.is_at(Place(b)) for b in bodies)

    def add_body(self, body: int) -> None:
        """Add a body and those between it and its root."""
        model = self._model
        name = self.body_name(body)
        if model.body(body).name.startswith(INTERNAL) or not self._add(name, Place(body)):
            return
        parent = int(model.body_parentid[body])
        is_free = model.body_dofnum[body] == 6 or is_mocap(model, body)
        if body == 0 or (parent == 0 and is_free):
            self._top_frames.append(name)
        else:
            self.add_body(parent)
            self._link(self.body_name(parent), name)

    def add_frame(self, name: str, place: Place, parent: str | None = None) -> None:
        """Add a frame at a place, linked to `parent` or else to the place's body."""
        self.add_body(place.body)
        if self._add(name, place):
            self._link(parent or self.body_name(place.body), name)

    def add_spare_frame(self, name: str, place: Place) -> None:
        """Add a frame that is tied to its robot's links only if something else puts one in tf."""
        self._spare_frames[name] = place

    def root_at(self, child: str, parent: str | None) -> None:
        """Make `child` a root of the tree.

        Its own transform is sent by a bridge, from `parent`, or by another node if that is None.
        """
        if parent and self._roots.get(child):
            raise BadInputError(
                f'two bridges would send the transform to "{child}"; set publish_tf: false on one'
            )
        self._roots[child] = parent or self._roots.get(child)

    def edges(self) -> tuple[list[Edge], list[Edge]]:
        """Give the static edges, and the edges that cross a joint."""
        trees = {self._model.body_rootid[place.body] for place in self._places.values()}
        for name, place in self._spare_frames.items():
            if self._model.body_rootid[place.body] in trees:
                self.add_frame(name, place)
        sent = {child: parent for child, parent in self._roots.items() if parent}
        edges = []
        reached: set[str] = set()
        others = [name for name in (*self._roots, *self._top_frames) if name in self._places]
        # The search is breadth first: from all roots whose parent is sent, then from each other.
        for roots in (list(sent), *([name] for name in others)):
            frontier = [root for root in roots if root not in reached]
            reached.update(frontier)
            for parent in frontier:
                children = [name for name in self._neighbors[parent] if name not in reached]
                # The world is nobody's child, and neither is the parent of a root.
                children = [n for n in children if n not in (self.body_name(0), *sent.values())]
                reached.update(children)
                frontier += children
                edges += [(parent, child) for child in children]
        static = [edge for edge in edges if self._is_static(edge)]
        return static, [edge for edge in edges if not self._is_static(edge)]

    def transforms(self, poses: Poses, edges: list[Edge]) -> list[tuple[str, str, Transform]]:
        """Give each edge's parent, its child, and the child's pose in the parent."""

        def pose_of(name: str) -> Any:
            body, offset = self._places[name]
            pose: Any = poses[0][body], poses[1][body]
            return pose if offset == _IDENTITY else Transform(*pose) @ offset

        return [
            (parent, child, rotations.between(pose_of(parent), pose_of(child)))
            for parent, child in edges
        ]

    def _is_static(self, edge: Edge) -> bool:
        model = self._model
        first, second = (self._places[name].body for name in edge)
        is_welded = model.body_weldid[first] == model.body_weldid[second]
        return bool(is_welded) or not (has_dofs(model, first) or has_dofs(model, second))

    def _add(self, name: str, place: Place) -> bool:
        """Add a frame, and tell whether it is new. One name at two places is an error."""
        if name not in self._places:
            self._places[name] = place
            return True
        if not self._places[name].is_at(place):
            raise BadInputError(
                f'two different frames would be called "{name}" in tf; give each robot its own '
                "namespace, or the bridge another frame_id"
            )
        return False

    def _link(self, first: str, second: str) -> None:
        self._neighbors[first].append(second)
        self._neighbors[second].append(first)
