"""Describes a robot as a tree of links in SI units, as the URDF, USD and SDF readers give it."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ..core.data.model_source import Finding, RampLimits
from ..core.math.rotations import ZERO, Transform, Vec3

WORLD = "world"
MAX_LINKS = 5000
DEEPEST_CHAIN = 200


@dataclass
class Shape:
    """A collision or visual shape of a link.

    `size` is as in MJCF: radii and half lengths, or the scale of a mesh. If `overrules` is set,
    this shape's friction has priority over that of the other surface. Otherwise the lesser of the
    two applies.
    """

    kind: Literal["box", "sphere", "ellipsoid", "cylinder", "capsule", "mesh", "plane", "hfield"]
    size: tuple[float, ...]
    pose: Transform
    collides: bool
    mesh: str | None = None
    rgba: tuple[float, ...] | None = None
    texture: str | None = None
    friction: float | None = None
    overrules: bool = True
    density_kgpm3: float | None = None
    name: str = ""
    number: int = 0  # It is that of its collision in the link, where a contact sensor needs it.


@dataclass
class Inertial:
    """The mass, centre of mass and inertia tensor of a link."""

    mass_kg: float
    centre_m: Vec3
    tensor_kgm2: np.ndarray  # About the centre, in the link's axes.


@dataclass
class Drive:
    """A spring and damper that pull a joint towards a target.

    With `per_inertia`, the gains give an acceleration instead of a force.
    """

    stiffness: float
    damping: float
    position: float
    velocity: float
    per_inertia: bool


@dataclass
class Joint:
    """The joint between a link and its parent.

    `anchor_m` and `axis` are in the child link's frame. The child has its `pose_in_parent` when the
    joint is at `reference`.
    """

    name: str
    kind: Literal["hinge", "slide", "ball", "free"]
    axis: Vec3 = (0.0, 0.0, 1.0)
    anchor_m: Vec3 = ZERO
    joint_frame_axis: Vec3 | None = None
    reference: float = 0.0
    start: float | None = None  # It starts at `reference` otherwise.
    limits: tuple[float, float] | None = None
    effort: float | None = None
    velocity: float | None = None
    ramp: RampLimits | None = None
    damping: float = 0.0
    friction: float = 0.0
    armature: float = 0.0
    mimic: tuple[str, float, float] | None = None  # Leader, multiplier, offset.
    drive: Drive | None = None
    spring: tuple[float, float] = (0.0, 0.0)  # Stiffness, and the position of rest.
    second: "Joint | None" = None  # Another axis between the same two links.


@dataclass
class Link:
    """A rigid body in the tree. A link with no joint is welded to its parent."""

    name: str
    pose_in_parent: Transform = field(default_factory=Transform)
    joint: Joint | None = None
    inertial: Inertial | None = None
    shapes: list[Shape] = field(default_factory=list)
    children: list["Link"] = field(default_factory=list)
    is_weightless: bool = False
    is_mocap: bool = False

    def walk(self) -> list["Link"]:
        """List this link and all its descendants, breadth first."""
        links = [self]
        for link in links:
            links.extend(link.children)
        return links

    def welded(self) -> list["Link"]:
        """List this link and the descendants that are rigidly attached to it."""
        links = [self]
        for link in links:
            links.extend(child for child in link.children if child.joint is None)
        return links


@dataclass
class Tie:
    """A constraint that closes a kinematic loop between two links.

    It connects them at `point_m`, in the first link's frame, or welds them if that is None.
    """

    first: str
    second: str
    point_m: Vec3 | None


@dataclass
class Description:
    """The link tree that was read from a file, with its constraints and the reader's findings."""

    world: Link = field(default_factory=lambda: Link(WORLD))
    findings: list[Finding] = field(default_factory=list)
    never_collide: set[tuple[str, str]] = field(default_factory=set)
    ties: list[Tie] = field(default_factory=list)
    tags_hash: str = ""  # It covers what an import has copied from the file.

    def joints(self) -> dict[str, Joint]:
        firsts = [link.joint for link in self.world.walk() if link.joint]
        return {joint.name: joint for first in firsts for joint in (first, first.second) if joint}

    def warn(self, message: str) -> None:
        self.findings.append(Finding("warning", message))

    def tell(self, message: str) -> None:
        """Add a finding of severity `info`."""
        self.findings.append(Finding("info", message))
