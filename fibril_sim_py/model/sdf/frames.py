"""Resolves SDF's frames. A pose is given in another frame of its model, or of a nested model."""

from dataclasses import dataclass, field

from ...core.math.rotations import Transform
from ...errors import unknown
from .nodes import Node

OWN = "__model__"
_LONGEST_CHAIN = 250


@dataclass(eq=False)
class Frame:
    """A link, a joint, a model or a plain frame. Its name includes its models' names."""

    name: str
    node: Node
    scope: "Scope"
    pose: Transform
    relative_to: str  # Empty for its scope's own frame.
    inner: "Scope | None" = None  # For a model, the scope of its contents.
    placement: str = ""  # The frame of a model that its pose places.
    placed: Transform | None = None  # In its scope, once that is known.


@dataclass(eq=False)
class Scope:
    """The namespace of a model, or of the world if there is no `frame`.

    A merged model has its parent's `prefix`.
    """

    prefix: str = ""
    frame: Frame | None = None
    is_static: bool = False
    self_collides: bool = False
    plugins: list[Node] = field(default_factory=list)

    @property
    def top(self) -> "Scope":
        """Give the enclosing model that is directly in the world."""
        if not self.frame:
            return self
        outer = self.frame.scope
        return outer.top if outer.prefix else self


class FrameGraph:
    """Holds all the frames of a file by their full names, and computes their poses."""

    def __init__(self) -> None:
        self.links: dict[str, Frame] = {}
        self.joints: dict[str, Frame] = {}  # Before SDF 1.7, one may have a link's name.
        self.others: dict[str, Frame] = {}

    def find(self, scope: Scope, name: str, user: Node) -> Frame | None:
        """Find the frame that a name means in a scope, or give None for the world.

        As in Gazebo Classic, the name may also start in an outer scope. An error points at `user`.
        """
        if name == "world":
            return None
        if name in ("", OWN):
            return scope.frame
        outer: Scope | None = scope
        while outer:
            for full_name in (outer.prefix + name, outer.prefix + name.removesuffix(f"::{OWN}")):
                for table in (self.links, self.others, self.joints):
                    if full_name in table:
                        return table[full_name]
            outer = outer.frame.scope if outer.frame else None
        names = [n for n in (*self.links, *self.others) if n.startswith(scope.prefix)]
        raise user.error(unknown("frame", name, (n.removeprefix(scope.prefix) for n in names)))

    def in_world(self, frame: Frame | None) -> Transform:
        return self.in_world(frame.scope.frame) @ self._placed(frame, ()) if frame else Transform()

    def in_link(self, node: Node, link: Frame) -> Transform:
        """Give the pose of a visual, sensor or the like in the link or joint that holds it."""
        pose, name = node.pose()
        if not name:
            return pose
        given_in = self.in_world(self.find(link.scope, name, node))
        return self.in_world(link).inverse() @ given_in @ pose

    def link_of(self, frame: Frame | None) -> Frame | None:
        """Give the link that a frame moves with, or None for the world."""
        for _ in range(_LONGEST_CHAIN):
            if frame is None or self.links.get(frame.name) is frame:
                return frame
            node = frame.node
            if frame.inner:
                frame = self._canonical_link(frame, frame.inner)
            else:
                name = node.text("child") if node.tag == "joint" else node.attribute("attached_to")
                frame = self.find(frame.scope, name, node)
        raise node.error(f'"{node.name}" is attached to itself, through other frames')

    def _canonical_link(self, model: Frame, scope: Scope) -> Frame | None:
        if name := model.node.attribute("canonical_link"):
            return self.find(scope, name, model.node)
        inside = [link for link in self.links.values() if link.name.startswith(scope.prefix)]
        return next((link for link in inside if link.scope is scope), inside[0] if inside else None)

    def _placed(self, frame: Frame, chain: tuple[Frame, ...]) -> Transform:
        """Give a frame's pose in its scope. `chain` holds the frames that depend on it."""
        if frame.placed is None:
            if frame in chain or len(chain) > _LONGEST_CHAIN:
                names = " -> ".join(link.node.name for link in (*chain, frame)[-8:])
                raise frame.node.error(f"poses are relative to each other in a circle: {names}")
            chain = (*chain, frame)
            placed = self._in_scope(frame.scope, frame.relative_to, chain) @ frame.pose
            if frame.inner and frame.placement:
                placed @= self._in_scope(frame.inner, frame.placement, chain).inverse()
            frame.placed = placed
        return frame.placed

    def _in_scope(self, scope: Scope, name: str, chain: tuple[Frame, ...]) -> Transform:
        """Give the pose of a named frame relative to a scope's own frame."""
        user = chain[-1].node
        pose = Transform()
        frame = self.find(scope, name, user)
        while frame is not scope.frame:
            if frame is None:
                raise user.error(f'a pose in a model cannot be relative to "{name}", outside it')
            pose = self._placed(frame, chain) @ pose
            frame = frame.scope.frame
        return pose
