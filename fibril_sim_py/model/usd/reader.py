"""Reads USD Physics into a description. Joints define the tree; the scene hierarchy does not."""

import itertools
from collections import Counter, defaultdict, deque
from pathlib import Path

from pxr import Tf, Usd, UsdGeom, UsdPhysics, UsdUtils

from ...core.math.rotations import Transform
from ...errors import BadInputError
from ..description import MAX_LINKS, WORLD, Description, Joint, Link, Shape
from ..resources.assets import Assets
from . import mass
from .joints import UsdJoint, bodies_of
from .shapes import Space, collides, read_shape

MAX_PRIMS = 200_000


def _short_names(prims: list[Usd.Prim]) -> dict[str, str]:
    """Map each prim's path to its own name if that is unique, and else to its whole path."""
    counts = Counter([WORLD, *(prim.GetName() for prim in prims)])
    names = {}
    for prim in prims:
        path = str(prim.GetPath())
        names[path] = prim.GetName() if counts[prim.GetName()] == 1 else path[1:]
    return names


def _is_body(prim: Usd.Prim) -> bool:
    body = UsdPhysics.RigidBodyAPI(prim)
    return bool(prim.HasAPI(UsdPhysics.RigidBodyAPI) and body.GetRigidBodyEnabledAttr().Get())


class UsdReader:
    """Opens a USD stage, and builds a description from its bodies, colliders and joints."""

    def __init__(self, path: Path, assets: Assets) -> None:
        # While this lives, USD's warnings stay off the terminal. They come back as errors below.
        quiet = UsdUtils.CoalescingDiagnosticDelegate()
        try:
            self._stage = Usd.Stage.Open(str(path))
            self._stage.Reload()  # USD caches layers by path.
        except Tf.ErrorException as error:
            # The first error has the line; the later ones only say that opening failed.
            cause = " ".join(error.args[0].commentary.split())
            raise BadInputError(f"malformed USD: {cause}") from None
        finally:
            del quiet
        if errors := self._stage.GetCompositionErrors():
            raise BadInputError(" ".join(str(errors[0]).split()))
        walk = Usd.PrimRange.Stage(self._stage, Usd.TraverseInstanceProxies())
        self._prims = list(itertools.islice(walk, MAX_PRIMS + 1))
        self._bodies = {str(prim.GetPath()): prim for prim in self._prims if _is_body(prim)}
        if len(self._prims) > MAX_PRIMS or len(self._bodies) > MAX_LINKS:
            raise BadInputError(f"the limits are {MAX_PRIMS} prims and {MAX_LINKS} rigid bodies")
        if not self._bodies:
            raise BadInputError("it has no rigid body: no prim has the PhysicsRigidBodyAPI")
        self._space = Space(self._stage)
        self._assets = assets
        self._description = Description()
        # A collider that is in no rigid body stands still, and joints may hang from it.
        self._parts = dict(self._bodies)
        solids = [prim for prim in self._prims if collides(prim) and prim.IsA(UsdGeom.Boundable)]
        self._static = {
            str(p.GetPath()): p
            for p in solids
            if self._owner(p) == WORLD and p.GetTypeName() != "Plane"
        }
        self._parts |= self._static
        names = _short_names(list(self._parts.values()))
        self._links = {WORLD: self._description.world} | {p: Link(n) for p, n in names.items()}
        self._colliders: dict[str, list[tuple[Usd.Prim, Shape]]] = defaultdict(list)
        self._poses = {WORLD: Transform()}
        self._poses |= {path: self._space.link_pose(prim) for path, prim in self._parts.items()}

    def read(self) -> Description:
        if not UsdGeom.StageHasAuthoredMetersPerUnit(self._stage):
            self._description.warn(
                "metersPerUnit is not given, so USD's default holds: centimetres"
            )
        for prim in self._prims:
            self._read_geometry(prim)
            self._read_filters(prim)
            if (_is_body(prim) or collides(prim)) and mass.has_mass_without_the_api(prim):
                self._description.warn(
                    f'left out, as USD does: the mass properties of "{prim.GetPath()}", since it '
                    "has no PhysicsMassAPI"
                )
        for path, prim in self._bodies.items():
            self._check_body(prim)
            self._links[path].inertial = mass.of_body(
                prim, self._colliders[path], self._poses[path], self._space, self._assets
            )
        self._build_tree()
        self._exclude_self_collisions()
        return self._description

    def _owner(self, prim: Usd.Prim) -> str:
        """Give the path of the body or static collider that holds a prim, or else `WORLD`."""
        while prim and str(prim.GetPath()) not in self._parts:
            prim = prim.GetParent()
        return str(prim.GetPath()) if prim else WORLD

    def _read_geometry(self, prim: Usd.Prim) -> None:
        path = prim.GetPath()
        owner = self._owner(prim)
        is_solid = collides(prim)
        if prim.GetTypeName() == "Plane" and owner == WORLD:
            self._description.tell(f'left out: the plane "{path}", since the world has a floor')
        elif prim.IsA(UsdGeom.Gprim) and (is_solid or self._is_drawn(prim)):
            try:
                shape = read_shape(prim, self._poses[owner], self._space, self._assets)
            except BadInputError as error:
                if is_solid:
                    raise BadInputError(f'collider "{path}": {error}') from None
                self._description.warn(f'the visual "{path}" is left out: {error}')
                return
            if is_solid:
                self._colliders[owner].append((prim, shape))
            self._links[owner].shapes.append(shape)
        elif is_solid and not any(map(collides, list(Usd.PrimRange(prim))[1:])):
            raise BadInputError(
                f'collider "{path}" is not geometry; apply PhysicsCollisionAPI to its meshes'
            )

    @staticmethod
    def _is_drawn(prim: Usd.Prim) -> bool:
        image = UsdGeom.Imageable(prim)
        return bool(image.ComputeVisibility() != "invisible" and image.ComputePurpose() != "guide")

    def _read_filters(self, prim: Usd.Prim) -> None:
        """Read a prim's filtered pairs, and report a collision group or scene as left out."""
        pairs = self._description.never_collide
        if prim.IsA(UsdPhysics.CollisionGroup):
            self._description.warn(f'left out: the collision group "{prim.GetPath()}"')
        if prim.IsA(UsdPhysics.Scene):
            self._description.tell(
                f'left out: the scene "{prim.GetPath()}"; the world sets gravity'
            )
        if prim.HasAPI(UsdPhysics.FilteredPairsAPI):
            for target in UsdPhysics.FilteredPairsAPI(prim).GetFilteredPairsRel().GetTargets():
                ends = (prim, self._stage.GetPrimAtPath(target))
                first, second = sorted(self._links[self._owner(end)].name for end in ends)
                if first != second:
                    pairs.add((first, second))

    def _exclude_self_collisions(self) -> None:
        """Exclude the collisions within each articulation that has self-collisions turned off.

        The flag covers a whole articulation, whether it is on a body, a joint or a prim above them.
        """
        marked = set()
        for prim in self._prims:
            if prim.GetAttribute("physxArticulation:enabledSelfCollisions").Get() is False:
                parts = bodies_of(prim) if prim.IsA(UsdPhysics.Joint) else Usd.PrimRange(prim)
                marked |= {self._links[self._owner(part)].name for part in parts}
        for root in self._description.world.children:
            names = sorted(link.name for link in root.walk())
            if not marked.isdisjoint(names):
                self._description.never_collide.update(itertools.combinations(names, 2))

    def _check_body(self, prim: Usd.Prim) -> None:
        body = UsdPhysics.RigidBodyAPI(prim)
        if body.GetKinematicEnabledAttr().Get():
            raise BadInputError(
                f'body "{prim.GetPath()}" is kinematic, which cannot be represented; '
                "hold it with a fixed joint"
            )
        if any(body.GetVelocityAttr().Get()) or any(body.GetAngularVelocityAttr().Get()):
            self._description.warn(f'left out: the initial velocity of "{prim.GetPath()}"')

    def _build_tree(self) -> None:
        """Connect the links breadth first along their joints, starting from the fixed ones."""
        joints = [prim for prim in self._prims if prim.IsA(UsdPhysics.Joint)]
        names = _short_names(joints)
        ends: dict[str, list[str]] = {}
        touching = defaultdict(list)
        for prim in joints:
            path = str(prim.GetPath())
            if not UsdPhysics.Joint(prim).GetJointEnabledAttr().Get():
                self._description.tell(f'left out: joint "{path}", which is disabled')
                continue
            ends[path] = [self._owner(body) for body in bodies_of(prim)]
            if ends[path][0] == ends[path][1]:
                raise BadInputError(f'joint "{path}" does not connect two different bodies')
            for body in ends[path]:
                touching[body].append(prim)
        fixed = [WORLD, *self._static]
        placed = set(fixed)
        for root in [*fixed, *self._root_candidates(list(ends.values()))]:
            if root in placed and root in self._bodies:
                continue
            placed.add(root)
            self._links[root].pose_in_parent = self._poses[root]
            if root != WORLD:
                self._links[root].joint = Joint("", "free") if root in self._bodies else None
                self._description.world.children.append(self._links[root])
            queue = deque([root])
            while queue:
                parent = queue.popleft()
                for prim in touching[parent]:
                    path = str(prim.GetPath())
                    if pair := ends.pop(path, None):
                        joint = UsdJoint(prim, names, self._space, self._description)
                        child_end = 1 - pair.index(parent)
                        if pair[child_end] in placed:
                            raise BadInputError(
                                f'joint "{path}" closes a loop, which cannot be represented; '
                                "disable it, or close the loop in MJCF with an equality"
                            )
                        self._attach(joint, parent, pair[child_end], child_end)
                        placed.add(pair[child_end])
                        queue.append(pair[child_end])

    def _attach(self, joint: UsdJoint, parent: str, child: str, end: int) -> None:
        link = self._links[child]
        pose = joint.attach(link, self._poses[child], end, parent not in self._bodies)
        link.pose_in_parent = self._poses[parent].inverse() @ pose
        self._links[parent].children.append(link)

    def _root_candidates(self, pairs: list[list[str]]) -> list[str]:
        """Sort the bodies by their fitness to be the root of a floating tree.

        A tree starts at its marked articulation root, or else at its heaviest body.
        """
        children = {pair[1] for pair in pairs}

        def rank(path: str) -> tuple[bool, float, bool]:
            inertial = self._links[path].inertial
            is_marked = self._bodies[path].HasAPI(UsdPhysics.ArticulationRootAPI)
            return is_marked, inertial.mass_kg if inertial else 0.0, path not in children

        return sorted(self._bodies, key=rank, reverse=True)
