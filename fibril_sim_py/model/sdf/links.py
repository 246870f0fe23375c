"""Reads an SDF link with its mass and its shapes."""

import dataclasses

import numpy as np

from ...core.math import rotations
from ...core.math.linalg import product
from ...core.physics.lookup import LOOK, SOLID
from ...errors import BadInputError
from ..description import Description, Inertial, Link
from ..repair import inertia
from ..resources.assets import Assets
from ..resources.resolver import Resolver
from .contents import Contents
from .frames import Frame
from .shapes import ShapeReader

_MOMENTS = (("ixx", "ixy", "ixz"), ("ixy", "iyy", "iyz"), ("ixz", "iyz", "izz"))


class LinkReader:
    """Builds a `Link` from each SDF link.

    It names the shapes of scenery so that rays hit their visuals. On a robot, rays hit the
    collision shapes.
    """

    def __init__(
        self,
        contents: Contents,
        description: Description,
        resolver: Resolver,
        assets: Assets,
        is_scenery: bool,
    ) -> None:
        self._contents = contents
        self._description = description
        self._assets = assets
        self._shapes = ShapeReader(description, resolver, assets)
        self._is_scenery = is_scenery
        self._count = 0
        self._reported = set[str]()

    def link(self, frame: Frame, name: str, is_fixed: bool) -> Link:
        node = frame.node
        link = Link(name)
        lacks_a_visual = False
        scale = self._contents.scales.get(frame.scope.top, (1.0, 1.0, 1.0))
        collisions = node.children("collision")
        is_numbered = len(collisions) > 1 and node.child("sensor[@type='contact']")
        for number, part in enumerate((*collisions, *node.children("visual")), 1):
            pose = self._contents.graph.in_link(part, frame)
            try:
                shapes = self._shapes.shapes(part, pose, scale, is_fixed)
            except BadInputError as error:
                if part.tag == "collision" or part.child("geometry/heightmap"):
                    raise
                self._warn_of_missing_visual(name, error)
                shapes = []
                lacks_a_visual = True
                part.ignore(".")
            for shape in shapes:
                shape.number = number if is_numbered and shape.collides else 0
            link.shapes += shapes
        if lacks_a_visual:
            link.shapes += [
                dataclasses.replace(s, collides=False) for s in link.shapes if s.collides
            ]
        if self._is_scenery:
            for shape in link.shapes:
                self._count += 1
                shape.name = f"{name}#{self._count}{SOLID if shape.collides else LOOK}"
        if is_fixed:
            node.ignore("inertial", "gravity", "self_collide", "kinematic", "velocity_decay")
        else:
            node.ignore("self_collide")  # A link with no collision shape has no use for it.
            link.inertial = self._inertial(frame, link)
            link.is_weightless = not node.flag("gravity", True)
            if node.flag("kinematic"):
                self._description.warn(f'link "{name}" is <kinematic>, but forces move it here')
        return link

    def _warn_of_missing_visual(self, name: str, error: BadInputError) -> None:
        reason = str(error).partition(": ")[2]
        if reason not in self._reported:
            self._reported.add(reason)
            self._description.warn(
                f'link "{name}", and any like it, shows its collisions, not a visual: {error}'
            )

    def _inertial(self, frame: Frame, link: Link) -> Inertial | None:
        node = frame.node.part("inertial")
        solids = [s for s in link.shapes if s.collides]
        if node.is_set("auto") and solids:
            node.ignore("inertia", "pose")  # As in Gazebo, the shapes decide.
            density_kgpm3 = node.number("density", 1000.0)
            for shape in solids:
                shape.density_kgpm3 = shape.density_kgpm3 or density_kgpm3
            found = inertia.of_shapes(solids, self._assets)
            share = node.number("mass", found.mass_kg) / max(found.mass_kg, 1e-12)
            return Inertial(share * found.mass_kg, found.centre_m, share * found.tensor_kgm2)
        if not node.child("mass", "inertia"):
            self._description.tell(f'link "{link.name}" has SDF\'s default of 1 kg and 1 kg m^2')
        if (mass_kg := node.number("mass", 1.0)) < 0:
            raise node.error(f'the mass of link "{link.name}" is {mass_kg:g} kg')
        # A moment on the diagonal defaults to 1, and any other to 0.
        tensor = [[node.number(f"inertia/{key}", key[1] == key[2]) for key in r] for r in _MOMENTS]
        centre_m, turn = node.pose()[0]
        axes = rotations.to_matrix(turn)
        if not mass_kg:
            return None
        return Inertial(mass_kg, centre_m, product(axes, np.array(tensor), axes.T))
