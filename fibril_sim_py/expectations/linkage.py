"""Tells which links of a robot are meant to touch: those that are joined, and a gripper's."""

import itertools
import re
from collections.abc import Collection, Iterator
from typing import Any

import mujoco
import numpy as np

from ..core.physics.lookup import FREE, SLIDE, subtree

_FINGER_NAME = re.compile("finger|gripper|jaw|claw|thumb|knuckle", re.IGNORECASE)
_LOOPS = (int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD))


class Linkage:
    """The kinematic tree of one robot. `links` are its bodies that have a collision shape."""

    def __init__(self, model: Any, links: Collection[int]) -> None:
        self._model = model
        self._links = set(links)
        self._mechanisms: list[set[int]] = []  # Each has bodies whose joints move as one.
        for bodies in self._coupled():
            joined = [mechanism for mechanism in self._mechanisms if mechanism & bodies]
            self._mechanisms = [m for m in self._mechanisms if m not in joined]
            self._mechanisms.append(bodies.union(*joined))

    def can_collide(self, link: int, other: int) -> bool:
        """Tell whether a touch of these two would be a collision."""
        model = self._model
        sides = self._branches(link, other)
        moving = {body for body in itertools.chain(*sides) if model.body_jntnum[body]}
        if not moving or any(model.jnt_type[model.body_jntadr[b]] == FREE for b in moving):
            return False  # They are one rigid part, or one of them is a loose object.
        fork = model.body_parentid[(sides[0] or sides[1])[-1]]
        between = {fork, *sides[0], *sides[1]} - {link, other}
        is_one_chain = not all(sides) or len(moving) == 1
        if is_one_chain and not between & self._links:
            return False  # They are joined, perhaps through links that have no shape.
        is_gripper = all(map(self._is_finger, moving)) and len(moving) > 1
        return not (is_gripper or any(moving <= bodies for bodies in self._mechanisms))

    def _branches(self, body: int, other: int) -> tuple[list[int], list[int]]:
        """Give the bodies from each of the two up to their common ancestor, which is left out."""
        first, second = list[int](), list[int]()
        while body != other:  # A parent has a lower id than its children.
            if body > other:
                first.append(body)
                body = int(self._model.body_parentid[body])
            else:
                second.append(other)
                other = int(self._model.body_parentid[other])
        return first, second

    def _is_finger(self, body: int) -> bool:
        """A finger is named as one, or is a slide that carries no other joint."""
        model, joint = self._model, self._model.body_jntadr[body]
        names = (
            name.rpartition("/")[2] for name in (model.body(body).name, model.joint(joint).name)
        )
        if any(map(_FINGER_NAME.search, names)):
            return True
        is_last = model.body_jntnum[list(subtree(model, body))].sum() == 1
        return bool(is_last and model.jnt_type[joint] == SLIDE)

    def _coupled(self) -> Iterator[set[int]]:
        """Give the bodies of each mimic joint with its leader's, each tendon's, and each loop's."""
        model = self._model
        for index in np.flatnonzero(model.eq_active0 & (model.eq_obj2id >= 0)).tolist():
            ends = [model.eq_obj1id[index], model.eq_obj2id[index]]
            if model.eq_type[index] == mujoco.mjtEq.mjEQ_JOINT:
                yield set(model.jnt_bodyid[ends].tolist())
            elif model.eq_type[index] in _LOOPS:
                at_sites = model.eq_objtype[index] == mujoco.mjtObj.mjOBJ_SITE
                bodies = model.site_bodyid[ends] if at_sites else ends
                if model.body_rootid[bodies[0]] == model.body_rootid[bodies[1]]:
                    yield set(itertools.chain(*self._branches(*map(int, bodies))))
        for first, count in zip(model.tendon_adr, model.tendon_num, strict=True):
            if model.wrap_type[first] == mujoco.mjtWrap.mjWRAP_JOINT:
                yield set(model.jnt_bodyid[model.wrap_objid[first : first + count]].tolist())
