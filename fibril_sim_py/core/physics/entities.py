"""How the world's make-up differs from the plan's, and the entities that it has."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..data.events import ObjectSpec
from ..math.rotations import Transform
from .lookup import FREE, INTERNAL

MAX_SPAWNED = 1000


class EntityPart(NamedTuple):
    """A top-level body; or, for a member of a group of fixed objects, one geom of that."""

    body: int
    geom: int = -1


class SceneChanges(NamedTuple):
    """What is of the plan keeps its ids, also while absent. What is spawned comes after it."""

    spawned: tuple[tuple[str, ObjectSpec, Transform], ...] = ()
    moved: tuple[tuple[EntityPart, Transform], ...] = ()  # Of those that cannot move by themselves.
    absent: frozenset[EntityPart] = frozenset()


class ModelRecompiler(Protocol):
    """Makes the models of one session."""

    def has_file(self, name: str) -> bool: ...

    def model_for(self, layout: SceneChanges, files: Mapping[str, bytes]) -> Any:
        """Keeps the files if it succeeds. Raises `BadInputError`."""


def entities_of(
    model: Any, robots: Collection[str], members: Collection[str]
) -> dict[str, list[EntityPart]]:
    """By name: each robot, each other top-level body and each member of a group."""
    entities: dict[str, list[EntityPart]] = {}
    for body in np.flatnonzero(model.body_parentid == 0)[1:].tolist():
        if not (name := model.body(body).name).startswith(INTERNAL):
            robot, slash, _ = name.partition("/")
            name = robot if slash and robot in robots else name or f"body_{body}"
            entities.setdefault(name, []).append(EntityPart(body))
    for name in members:
        geom = model.geom(name)
        entities[name] = [EntityPart(int(geom.bodyid[0]), geom.id)]
    return entities


def free_joint(model: Any, part: EntityPart) -> int | None:
    joint = int(model.body_jntadr[part.body])
    return joint if joint >= 0 and model.jnt_type[joint] == FREE else None


def state_slices(model: Any, root: int) -> tuple[slice, slice]:
    """Where the positions and the velocities of a top-level body's tree are."""
    joints = np.flatnonzero(model.body_rootid[model.jnt_bodyid] == root)
    if not len(joints):
        return slice(0), slice(0)
    first, after = joints[0], joints[-1] + 1
    places, dofs = np.append(model.jnt_qposadr, model.nq), np.append(model.jnt_dofadr, model.nv)
    return slice(places[first], places[after]), slice(dofs[first], dofs[after])
