"""Finds the entities of a world, and describes how its scene differs from the plan's."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from ..data.events import ObjectSpec
from ..math.rotations import Transform
from .lookup import FREE, INTERNAL

if TYPE_CHECKING:
    import mujoco

MAX_SPAWNED = 1000


class EntityPart(NamedTuple):
    """Identifies a top-level body, or one of its geoms for a member of a group of fixed objects."""

    body: int
    geom: int = -1


class SceneChanges(NamedTuple):
    """Lists what has been spawned, moved and removed, compared with the plan's model.

    The plan's elements keep their ids, even while absent. Spawned elements come after them.
    """

    spawned: tuple[tuple[str, ObjectSpec, Transform], ...] = ()
    moved: tuple[
        tuple[EntityPart, Transform], ...
    ] = ()  # Only parts that cannot move by themselves.
    absent: frozenset[EntityPart] = frozenset()


class ModelRecompiler(Protocol):
    """Compiles the changed models of one session."""

    def has_file(self, name: str) -> bool:
        """Tell whether it already holds a file, which an event then need not carry."""

    def model_for(self, layout: SceneChanges, files: Mapping[str, bytes]) -> "mujoco.MjModel":
        """Give the model with these changes, and keep the files if that succeeds.

        It raises `BadInputError` if it fails.
        """


def entities_of(
    model: "mujoco.MjModel", robots: Collection[str], members: Collection[str]
) -> dict[str, list[EntityPart]]:
    """Give the parts of each robot, other top-level body and member of a group, by name."""
    entities: dict[str, list[EntityPart]] = {}
    for body in np.flatnonzero(model.body_parentid == 0)[1:].tolist():
        name = model.body(body).name
        if name.startswith(INTERNAL):
            continue
        robot, slash, _ = name.partition("/")
        if slash and robot in robots:
            name = robot
        elif not name:
            name = f"body_{body}"
        entities.setdefault(name, []).append(EntityPart(body))
    for name in members:
        geom = model.geom(name)
        entities[name] = [EntityPart(int(geom.bodyid[0]), geom.id)]
    return entities


def free_joint(model: "mujoco.MjModel", part: EntityPart) -> int | None:
    """Give the id of the part's free joint, or None if it has none."""
    joint = int(model.body_jntadr[part.body])
    return joint if joint >= 0 and model.jnt_type[joint] == FREE else None


def state_slices(model: "mujoco.MjModel", root: int) -> tuple[slice, slice]:
    """Give the slices of `qpos` and `qvel` that belong to a top-level body's tree."""
    joints = np.flatnonzero(model.body_rootid[model.jnt_bodyid] == root)
    if not len(joints):
        return slice(0), slice(0)
    first = joints[0]
    after = joints[-1] + 1
    qpos_starts = np.append(model.jnt_qposadr, model.nq)
    dof_starts = np.append(model.jnt_dofadr, model.nv)
    return slice(qpos_starts[first], qpos_starts[after]), slice(
        dof_starts[first], dof_starts[after]
    )
