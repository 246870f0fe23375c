"""From the names that a user writes to the elements of a compiled model."""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ...errors import BadInputError, unknown

INTERNAL = "fibril/"  # Starts the name of each element that a device adds.
GROUP = f"{INTERNAL}group/"  # With a body's name, a site that says its geoms are objects.
# End the names of geoms that only collide, and of those that rays meet in their place.
SOLID, LOOK = "#solid", "#look"

BODY, JOINT, SITE = mujoco.mjtObj.mjOBJ_BODY, mujoco.mjtObj.mjOBJ_JOINT, mujoco.mjtObj.mjOBJ_SITE
ACTUATOR, GEOM = mujoco.mjtObj.mjOBJ_ACTUATOR, mujoco.mjtObj.mjOBJ_GEOM
HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
FREE, BALL = int(mujoco.mjtJoint.mjJNT_FREE), int(mujoco.mjtJoint.mjJNT_BALL)


class FrameId(NamedTuple):
    """Where a coordinate frame is in a model: at a site, or with `site` at -1 at the body.

    Below that, `site` stands for a geom of a group. A site for each would slow every step.
    """

    body: int
    site: int = -1

    @classmethod
    def at_geom(cls, body: int, geom: int) -> "FrameId":
        return cls(body, -2 - geom)

    @property
    def geom(self) -> int:
        """Negative unless it is at one."""
        return -2 - self.site


class Joint(NamedTuple):
    """A hinge or a slide, with its places in `qpos` and `qvel`."""

    name: str
    id: int
    qpos: int
    dof: int


class NameResolver:
    """Looks a name up among one robot's elements, then among the world's."""

    def __init__(self, model: Any, robot: str | None = None) -> None:
        self.model = model
        self.prefix = f"{robot}/" if robot else ""

    def body(self, name: str, key: str | None = None) -> int:
        return self._find(name, "body", key, BODY)[1]

    def frame(self, name: str, key: str | None = None) -> FrameId:
        kind, index = self._find(name, "site or body", key, SITE, BODY, GEOM)
        if kind == GEOM:
            return FrameId.at_geom(int(self.model.geom_bodyid[index]), index)
        return (
            FrameId(int(self.model.site_bodyid[index]), index) if kind == SITE else FrameId(index)
        )

    def origin(self, name: str, key: str | None = None) -> FrameId:
        """As `frame`, and a robot's id stands for its root."""
        try:
            return self.frame(name, key)
        except BadInputError:
            if roots := robot_roots(self.model, name):
                return FrameId(roots[0])
            raise

    def joint(self, name: str, key: str | None = None) -> Joint:
        model, index = self.model, self._find(name, "joint", key, JOINT)[1]
        if model.jnt_type[index] not in (HINGE, SLIDE):
            raise BadInputError(f'joint "{name}" is neither a hinge nor a slide', key)
        return Joint(name, index, int(model.jnt_qposadr[index]), int(model.jnt_dofadr[index]))

    def actuator(self, name: str, key: str | None = None) -> int:
        return self._find(name, "actuator", key, ACTUATOR)[1]

    def joints(self) -> list[Joint]:
        """The robot's named hinges and slides; with no robot, the whole model's."""
        return [
            self.joint(name.removeprefix(self.prefix))
            for index, name in self._named(JOINT)
            if name.startswith(self.prefix) and self.model.jnt_type[index] in (HINGE, SLIDE)
        ]

    def _find(self, name: str, what: str, key: str | None, *kinds: Any) -> tuple[Any, int]:
        for full_name in (self.prefix + name, name):
            for kind in kinds:
                if self._counts(kind, index := mujoco.mj_name2id(self.model, kind, full_name)):
                    return kind, index
        names = [n.removeprefix(self.prefix) for kind in kinds for _, n in self._named(kind)]
        if owners := [n.removesuffix(f"/{name}") for n in names if n.endswith(f"/{name}")]:
            raise BadInputError(
                f'"{name}" belongs to a robot; say which, as in "robot: {owners[0]}"', key
            )
        raise BadInputError(unknown(what, name, names), key)

    def _counts(self, kind: Any, index: int) -> bool:
        """Of geoms, only the members of a group do."""
        if kind != GEOM or index < 0:
            return index >= 0
        body = self.model.body(self.model.geom_bodyid[index]).name
        return bool(mujoco.mj_name2id(self.model, SITE, GROUP + body) >= 0)

    def _named(self, kind: Any) -> list[tuple[int, str]]:
        sizes = {BODY: "nbody", JOINT: "njnt", SITE: "nsite", ACTUATOR: "nactuator", GEOM: "ngeom"}
        indices = (i for i in range(getattr(self.model, sizes[kind])) if self._counts(kind, i))
        names = ((index, mujoco.mj_id2name(self.model, kind, index)) for index in indices)
        return [(index, name) for index, name in names if name and not name.startswith(INTERNAL)]


def plain_name(geom_name: str) -> str:
    """What its file calls it, of which there may be many pieces."""
    return geom_name.rsplit("#", 2)[0] if geom_name.endswith((SOLID, LOOK)) else geom_name


def subtree(model: Any, body: int) -> set[int]:
    """A body and all below it. MuJoCo numbers bodies depth first."""
    after = np.flatnonzero(model.body_parentid[body + 1 :] < body)
    return set(range(body, body + 1 + after[0] if len(after) else model.nbody))


def robot_roots(model: Any, robot_id: str) -> list[int]:
    """Its top-level bodies; none if no robot has that id."""
    tops = np.flatnonzero(model.body_parentid == 0).tolist()
    return [top for top in tops if model.body(top).name.startswith(f"{robot_id}/")]


def own_bodies(model: Any, body: int) -> NDArray[np.bool_]:
    """For each body, whether it is of this one's robot: in its tree, or in one with its prefix."""
    roots = {int(model.body_rootid[body])}
    robot_id, slash, _ = model.body(body).name.partition("/")
    if slash and robot_id + slash != INTERNAL:
        roots.update(robot_roots(model, robot_id))
    return np.isin(model.body_rootid, list(roots))


def is_mocap(model: Any, body: int) -> bool:
    return bool(model.body_mocapid[model.body_rootid[body]] >= 0)


def has_dofs(model: Any, body: int) -> bool:
    """Whether forces can move the body, through its own joints or an ancestor's."""
    return bool(model.body_dofnum[model.body_weldid[body]] > 0)


def leaders(model: Any) -> dict[int, int]:
    """For each joint that an equality makes follow another, that other joint."""
    return {
        int(model.eq_obj1id[index]): int(model.eq_obj2id[index])
        for index in range(model.neq)
        if model.eq_type[index] == mujoco.mjtEq.mjEQ_JOINT and model.eq_obj2id[index] >= 0
    }
