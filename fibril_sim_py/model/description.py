"""A robot as a tree of links, in SI units: what the readers of URDF, USD and SDF produce."""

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
    """`size` is as in MJCF: radii and half lengths, or for a mesh its scale.

    A friction that `overrules` goes before that of the other surface, where else the lesser holds.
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
    density_kgpm3: float = 1000.0
    name: str = ""


@dataclass
class Inertial:
    mass_kg: float
    centre_m: Vec3
    tensor_kgm2: np.ndarray  # About the centre, in the link's axes.


@dataclass
class Drive:
    """A spring and damper towards a target. With `per_inertia` the gains give an acceleration."""

    stiffness: float
    damping: float
    position: float
    velocity: float
    per_inertia: bool


@dataclass
class Joint:
    """`anchor_m` and `axis` are in the child link's frame, whose pose holds at `reference`."""

    name: str
    kind: Literal["hinge", "slide", "ball", "free"]
    axis: Vec3 = (0.0, 0.0, 1.0)
    anchor_m: Vec3 = ZERO
    joint_frame_axis: Vec3 | None = None
    reference: float = 0.0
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
    """With no joint it is welded to its parent."""

    name: str
    pose_in_parent: Transform = field(default_factory=Transform)
    joint: Joint | None = None
    inertial: Inertial | None = None
    shapes: list[Shape] = field(default_factory=list)
    children: list["Link"] = field(default_factory=list)
    is_weightless: bool = False
    is_mocap: bool = False

    def walk(self) -> list["Link"]:
        links = [self]
        for link in links:
            links.extend(link.children)
        return links

    def welded(self) -> list["Link"]:
        """This link and those below it that move as one with it."""
        links = [self]
        for link in links:
            links.extend(child for child in link.children if child.joint is None)
        return links


@dataclass
class Tie:
    """Closes a loop: at a point in the first link's frame, or with none as a weld."""

    first: str
    second: str
    point_m: Vec3 | None


@dataclass
class Description:
    world: Link = field(default_factory=lambda: Link(WORLD))
    findings: list[Finding] = field(default_factory=list)
    never_collide: set[tuple[str, str]] = field(default_factory=set)
    ties: list[Tie] = field(default_factory=list)

    def joints(self) -> dict[str, Joint]:
        firsts = [link.joint for link in self.world.walk() if link.joint]
        return {joint.name: joint for first in firsts for joint in (first, first.second) if joint}

    def warn(self, message: str) -> None:
        self.findings.append(Finding("warning", message))

    def tell(self, message: str) -> None:
        self.findings.append(Finding("info", message))
