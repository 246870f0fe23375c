"""Tells which links of a robot are meant to touch: those that are joined, and a gripper's."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import mujoco
import numpy as np

from ..core.physics.lookup import FREE, SLIDE

_FINGER_NAME = re.compile("finger|gripper|jaw|claw|thumb|knuckle", re.IGNORECASE)
_LONGEST_FINGER_M = 0.25
_LONGEST_NAMED_FINGER_M = 0.4
_LOOPS = (int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD))


class Linkage:
    """Decides from one robot's kinematic tree which pairs of its links can collide.

    `links` are its bodies that have a collision shape. `reach_m` gives, for each of its bodies, how
    far from it anything that it carries can be.
    """

    def __init__(
        self, model: mujoco.MjModel, links: Collection[int], reach_m: Mapping[int, float]
    ) -> None:
        self._reach_m = reach_m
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
        is_coupled = any(moving <= bodies for bodies in self._mechanisms)
        return not (is_coupled or self._are_fingers(fork, sides, moving))

    def _branches(self, body: int, other: int) -> tuple[list[int], list[int]]:
        """Give the bodies from each of the two up to their common ancestor, which is left out."""
        first: list[int] = []
        second: list[int] = []
        while body != other:  # A parent has a lower id than its children.
            if body > other:
                first.append(body)
                body = int(self._model.body_parentid[body])
            else:
                second.append(other)
                other = int(self._model.body_parentid[other])
        return first, second

    def _are_fingers(self, fork: int, sides: Sequence[Sequence[int]], moving: set[int]) -> bool:
        """Tell whether two branches are fingers of one gripper.

        Fingers are short. They are also named as such, or are a pair of sliding jaws, or are among
        three or more digits of a hand.
        """
        model = self._model
        roots = [next((b for b in reversed(side) if b in moving), None) for side in sides]
        longest_m = max(self._reach_m[root] for root in roots if root is not None)
        if longest_m <= _LONGEST_NAMED_FINGER_M and all(map(self._is_named_finger, moving)):
            return True
        if None in roots or longest_m > _LONGEST_FINGER_M:
            return False
        if len(moving) == 2 and (model.jnt_type[model.body_jntadr[list(moving)]] == SLIDE).all():
            return True
        palm = model.body_weldid[fork]
        is_on_palm = model.body_weldid[model.body_parentid] == palm
        digits = [b for b in self._reach_m if is_on_palm[b] and model.body_jntnum[b]]
        is_a_trunk = model.body_dofnum[palm] == 6  # Then they are legs.
        return not is_a_trunk and sum(self._reach_m[b] <= _LONGEST_FINGER_M for b in digits) >= 3

    def _is_named_finger(self, body: int) -> bool:
        names = self._model.body(body).name, self._model.joint(self._model.body_jntadr[body]).name
        return any(_FINGER_NAME.search(name.rpartition("/")[2]) for name in names)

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
