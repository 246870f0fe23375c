"""Resolves the names that a user writes to the elements of a compiled model."""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...errors import BadInputError, unknown

INTERNAL = "fibril/"  # The prefix of each element that a device adds.
ROTOR_ON = "#rotor on "  # This joins the names of an actuator and a joint, in that of a numeric.
GROUP = f"{INTERNAL}group/"  # A site named GROUP + a body's name marks its geoms as objects.
SOLID = "#solid"  # The suffix of a geom that only collides.
LOOK = "#look"  # The suffix of a geom that rays hit in place of those.
WHOLE = f".whole{LOOK}"  # The suffix of such a geom that is a collision mesh, before it was cut.

BODY = mujoco.mjtObj.mjOBJ_BODY
JOINT = mujoco.mjtObj.mjOBJ_JOINT
SITE = mujoco.mjtObj.mjOBJ_SITE
ACTUATOR = mujoco.mjtObj.mjOBJ_ACTUATOR
GEOM = mujoco.mjtObj.mjOBJ_GEOM
HINGE = int(mujoco.mjtJoint.mjJNT_HINGE)
SLIDE = int(mujoco.mjtJoint.mjJNT_SLIDE)
FREE = int(mujoco.mjtJoint.mjJNT_FREE)
BALL = int(mujoco.mjtJoint.mjJNT_BALL)


class FrameId(NamedTuple):
    """Locates a coordinate frame in a model: at a site, or at the body if `site` is -1.

    A `site` below -1 stands for a geom of a group, since a site for each would slow every step.
    """

    body: int
    site: int = -1

    @classmethod
    def at_geom(cls, body: int, geom: int) -> "FrameId":
        return cls(body, -2 - geom)

    @property
    def geom(self) -> int:
        """Give the id of the frame's geom, or a negative number if it is not at a geom."""
        return -2 - self.site


class Joint(NamedTuple):
    """Identifies a hinge or a slide, and its indices in `qpos` and `qvel`."""

    name: str
    id: int
    qpos: int
    dof: int


class NameResolver:
    """Looks a name up among one robot's elements, then among the world's if `sees_world`."""

    def __init__(
        self, model: mujoco.MjModel, robot: str | None = None, sees_world: bool = True
    ) -> None:
        self.model = model
        self.prefix = f"{robot}/" if robot else ""
        self._prefixes = (self.prefix, "") if sees_world else (self.prefix,)

    def body(self, name: str, key: str | None = None) -> int:
        return self._find(name, "body", key, BODY)[1]

    def frame(self, name: str, key: str | None = None) -> FrameId:
        """Find a site, a body or a geom of a group, in that order."""
        kind, index = self._find(name, "site or body", key, SITE, BODY, GEOM)
        if kind == GEOM:
            return FrameId.at_geom(int(self.model.geom_bodyid[index]), index)
        if kind == SITE:
            return FrameId(int(self.model.site_bodyid[index]), index)
        return FrameId(index)

    def origin(self, name: str, key: str | None = None) -> FrameId:
        """Find a frame as `frame` does, and also accept a robot's id for its root body."""
        try:
            return self.frame(name, key)
        except BadInputError:
            if roots := robot_roots(self.model, name):
                return FrameId(roots[0])
            raise

    def joint(self, name: str, key: str | None = None) -> Joint:
        model = self.model
        index = self._find(name, "joint", key, JOINT)[1]
        if model.jnt_type[index] not in (HINGE, SLIDE):
            raise BadInputError(f'joint "{name}" is neither a hinge nor a slide', key)
        return Joint(name, index, int(model.jnt_qposadr[index]), int(model.jnt_dofadr[index]))

    def actuator(self, name: str, key: str | None = None) -> int:
        return self._find(name, "actuator", key, ACTUATOR)[1]

    def joints(self) -> list[Joint]:
        """Give the robot's named hinges and slides, or without a robot the whole model's."""
        return [
            self.joint(name.removeprefix(self.prefix))
            for index, name in self._named(JOINT)
            if name.startswith(self.prefix) and self.model.jnt_type[index] in (HINGE, SLIDE)
        ]

    def _find(
        self, name: str, what: str, key: str | None, *kinds: mujoco.mjtObj
    ) -> tuple[mujoco.mjtObj, int]:
        for prefix in self._prefixes:
            for kind in kinds:
                index = mujoco.mj_name2id(self.model, kind, prefix + name)
                if self._is_addressable(kind, index):
                    return kind, index
        names = [n.removeprefix(self.prefix) for kind in kinds for _, n in self._named(kind)]
        owners = [n.removesuffix(f"/{name}") for n in names if n.endswith(f"/{name}")]
        if owners:
            raise BadInputError(
                f'"{name}" belongs to a robot; say which, as in "robot: {owners[0]}"', key
            )
        raise BadInputError(unknown(what, name, names), key)

    def _is_addressable(self, kind: mujoco.mjtObj, index: int) -> bool:
        """Tell whether a user may name this element. A geom must be a member of a group."""
        if kind != GEOM or index < 0:
            return index >= 0
        body = self.model.body(self.model.geom_bodyid[index]).name
        return bool(mujoco.mj_name2id(self.model, SITE, GROUP + body) >= 0)

    def _named(self, kind: mujoco.mjtObj) -> list[tuple[int, str]]:
        """Give the id and name of each element of a kind that a user may name."""
        sizes = {BODY: "nbody", JOINT: "njnt", SITE: "nsite", ACTUATOR: "nactuator", GEOM: "ngeom"}
        indices = (
            i for i in range(getattr(self.model, sizes[kind])) if self._is_addressable(kind, i)
        )
        names = ((index, mujoco.mj_id2name(self.model, kind, index)) for index in indices)
        return [(index, name) for index, name in names if name and not name.startswith(INTERNAL)]


def plain_name(geom_name: str) -> str:
    """Give the name that a geom has in its source file, which many pieces may share."""
    return geom_name.rsplit("#", 2)[0] if geom_name.endswith((SOLID, LOOK)) else geom_name


def subtree(model: mujoco.MjModel, body: int) -> set[int]:
    """Give a body and all bodies below it. MuJoCo numbers bodies depth first."""
    after = np.flatnonzero(model.body_parentid[body + 1 :] < body)
    end = body + 1 + after[0] if len(after) else model.nbody
    return set(range(body, end))


def robot_roots(model: mujoco.MjModel, robot_id: str) -> list[int]:
    """Give a robot's top-level bodies, or none if no robot has that id."""
    tops = np.flatnonzero(model.body_parentid == 0).tolist()
    return [top for top in tops if model.body(top).name.startswith(f"{robot_id}/")]


def own_bodies(model: mujoco.MjModel, body: int) -> NDArray[np.bool_]:
    """Tell for each body whether it belongs to the same robot as `body`.

    It does if it is in the same tree, or in a tree whose root has the same robot prefix.
    """
    roots = {int(model.body_rootid[body])}
    robot_id, slash, _ = model.body(body).name.partition("/")
    if slash and robot_id + slash != INTERNAL:
        roots.update(robot_roots(model, robot_id))
    return np.isin(model.body_rootid, list(roots))


def is_mocap(model: mujoco.MjModel, body: int) -> bool:
    return bool(model.body_mocapid[model.body_rootid[body]] >= 0)


def has_dofs(model: mujoco.MjModel, body: int) -> bool:
    """Tell whether forces can move the body, through its own joints or an ancestor's."""
    return bool(model.body_dofnum[model.body_weldid[body]] > 0)


def geoms_have_dofs(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Tell for each geom whether its body `has_dofs`."""
    return np.asarray(model.body_dofnum[model.body_weldid[model.geom_bodyid]] > 0)


def leaders(model: mujoco.MjModel) -> dict[int, int]:
    """Map each joint that an equality makes follow another to the joint that it follows."""
    return {
        int(model.eq_obj1id[index]): int(model.eq_obj2id[index])
        for index in range(model.neq)
        if model.eq_type[index] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[index] >= 0
    }
