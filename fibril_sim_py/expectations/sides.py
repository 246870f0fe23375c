"""Resolves a user's names to two sets of shapes, and finds the contacts between those."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from ..core.physics.geometry import flex_body
from ..core.physics.lookup import (
    SITE,
    FrameId,
    NameResolver,
    has_dofs,
    own_bodies,
    plain_name,
    robot_roots,
    subtree,
)
from ..errors import BadInputError

Mask = NDArray[np.bool_]


class Touch(NamedTuple):
    """Describes a contact between two geoms.

    `lift` is the upward part of the unit normal along which `other` pushes `geom`.
    """

    distance_m: float
    geom: int
    other: int
    lift: float


class Sides(NamedTuple):
    """Holds two sets of geoms, each as a mask with an entry for each geom of the model."""

    model: mujoco.MjModel
    first: Mask
    second: Mask

    def contacts(self, data: mujoco.MjData) -> Iterator[Touch]:
        """Give each of MuJoCo's contacts in which the two sides touch."""
        contact = data.contact
        pairs = contact.geom
        distances_m = contact.dist
        frames = contact.frame
        # Each place is one end of a contact, in the flattened pairs.
        for place in self.first[pairs.ravel()].nonzero()[0].tolist():
            index, side = divmod(place, 2)
            geom = pairs.item(place)
            other = pairs.item(place ^ 1)
            if geom < 0 or other < 0 or not self.second[other]:
                continue
            is_repeat = side and self.first[other] and self.second[geom]
            if not is_repeat and (distance_m := distances_m.item(index)) <= 0:
                rise = frames.item(index, 2)
                yield Touch(distance_m, geom, other, rise if side else -rise)


def frames_of(names: NameResolver, name: str) -> dict[str, FrameId]:
    """Give the frames that a name stands for, by their own names.

    That is one frame, or the origin of a robot, or the origin of each object of one entry.
    """
    members: dict[str, FrameId] = {}
    is_one = _is_body(names, name) or robot_roots(names.model, name)
    if _is_group(names.model, name) or not is_one:
        with contextlib.suppress(BadInputError):
            while True:
                member = f"{name}_{len(members)}"
                members[member] = names.frame(member)
    is_a_site = mujoco.mj_name2id(names.model, SITE, names.prefix + name) >= 0
    return members if members and not is_a_site else {name: names.origin(name, "frame")}


def geoms_of(names: NameResolver, name: str, key: str) -> Mask:
    """Give the mask of the geoms that a name stands for.

    It may name a body with all below it, a robot, a geom, or all the objects of one entry.
    """
    model = names.model
    found = np.zeros(names.model.ngeom, bool)
    if not _is_body(names, name):
        found[:] = [plain_name(model.geom(geom).name) == name for geom in range(model.ngeom)]
        if found.any():
            return found
    return np.isin(model.geom_bodyid, _bodies_of(names, name, key))


def check_flexes_are_ignored(names: NameResolver, ignored: Sequence[str]) -> None:
    """Raise `BadInputError` for a flex that could be hit, since the sides hold geoms alone."""
    model = names.model
    left_out = set()
    for name in ignored:
        with contextlib.suppress(BadInputError):  # It may name a geom.
            left_out.update(_bodies_of(names, name, "ignore"))
    for flex in np.flatnonzero(model.flex_contype | model.flex_conaffinity).tolist():
        if (body := flex_body(model, flex)) not in left_out:
            name = mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex)
            parent = model.body_parentid[body]
            holder = model.body(parent).name if parent else name
            raise BadInputError(
                f'it cannot see the flex "{name}", and would miss a collision with it; '
                f"if that is meant, add ignore: [{holder}]"
            )


def _bodies_of(names: NameResolver, name: str, key: str) -> list[int]:
    """Give the bodies of a robot, of one entry's objects, or from a named body down."""
    model = names.model
    pattern = re.compile(re.escape(name) + ("/.*" if robot_roots(model, name) else r"_\d+"))
    tops = np.flatnonzero(model.body_parentid == 0).tolist()
    roots = []
    if not _is_body(names, name) or _is_group(model, name):
        roots = [top for top in tops if pattern.fullmatch(model.body(top).name)]
    if not roots or _is_body(names, name):
        roots.append(names.body(name, key))
    return [body for root in roots for body in subtree(model, root)]


def _is_body(names: NameResolver, name: str) -> bool:
    kind = mujoco.mjtObj.mjOBJ_BODY
    return any(mujoco.mj_name2id(names.model, kind, n) >= 0 for n in (names.prefix + name, name))


def _is_group(model: mujoco.MjModel, name: str) -> bool:
    """Tell whether a name is that of a body that holds the numbered objects of one entry.

    A member that a config names then has a body of its own, beside the group's.
    """
    body = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name)
    first = model.body_geomadr[body] if body > 0 else -1
    return bool(first >= 0 and re.fullmatch(rf"{re.escape(name)}_\d+", model.geom(first).name))


def sides_between(names: NameResolver, between: tuple[str, str]) -> Sides:
    """Give the sides for two names. Where one contains the other, it stands for the rest."""
    model = names.model
    first, second = (geoms_of(names, name, "between") for name in between)
    if between[0] == between[1] or (first.any() and (first == second).all()):
        raise BadInputError("name two different bodies", "between")
    bodies = [names.body(name) for name in between if _is_body(names, name)]
    if not any(has_dofs(model, body) for body in (*bodies, *model.geom_bodyid[first | second])):
        raise BadInputError(
            "neither body has a joint, and MuJoCo finds no contact between such bodies", "between"
        )
    only_first = first & ~second
    only_second = second & ~first
    return Sides(
        model,
        only_first if only_first.any() else first,
        only_second if only_second.any() else second,
    )


def sides_around(names: NameResolver, body: str | None, left_out: Sequence[str], key: str) -> Sides:
    """Give the sides for a body, or else the robot, against all that is not part of its robot."""
    if not (body or names.prefix):
        raise BadInputError("give a body, or say which robot", "body")
    model = names.model
    own = geoms_of(names, body or names.prefix[:-1], "body")
    if not own.any():
        raise BadInputError(f'"{body or names.prefix[:-1]}" has no shape', "body")
    others = ~own
    root = int(model.geom_bodyid[own].max())
    if root:
        others &= ~own_bodies(model, root)[model.geom_bodyid]
    for name in left_out:
        others &= ~geoms_of(names, name, key)
    return Sides(model, own, others)
