"""Makes a description's joints agree with each other, or says why they cannot."""

import math
from collections.abc import Mapping

from ...errors import BadInputError, unknown
from ..description import DEEPEST_CHAIN, Description, Joint

_ONE_AXIS = ("hinge", "slide")
_MIMIC_SLACK = 1e-4  # In rad or m. Less is the rounding of a limit.


def repair_joints(description: Description) -> dict[str, float]:
    """Check and repair the joints. Give the initial position of each that cannot start as drawn."""
    _check_depth(description)
    joints = description.joints()
    for joint in joints.values():
        _check_joint(joint, joints, description)
    for joint in joints.values():
        _widen_follower_limits(joint, joints, description)
    positions = {name: _initial_position(joint, joints) for name, joint in joints.items()}
    return {name: q for name, q in positions.items() if q != joints[name].reference}


def _check_depth(description: Description) -> None:
    level = [description.world]
    for _ in range(DEEPEST_CHAIN + 1):
        level = [child for link in level for child in link.children]
    if level:
        raise BadInputError(f"a chain of links is longer than the limit of {DEEPEST_CHAIN}")


def _check_joint(joint: Joint, joints: Mapping[str, Joint], description: Description) -> None:
    if joint.limits:
        lower, upper = joint.limits
        if lower > upper:
            raise BadInputError(f'joint "{joint.name}": its lower limit is above its upper limit')
        if lower == math.inf or upper == -math.inf:
            raise BadInputError(f'joint "{joint.name}": no position is within its limits')
        if lower == upper:
            description.warn(f'joint "{joint.name}" is locked: both its limits are {lower:g}')
            joint.limits = (lower, upper + 1e-9)
        elif math.isinf(lower) and math.isinf(upper):
            joint.limits = None
    chain = [joint]
    while mimic := chain[-1].mimic:
        if mimic[0] not in joints or joints[mimic[0]].kind not in _ONE_AXIS:
            moving = [name for name, other in joints.items() if other.kind in _ONE_AXIS]
            cause = unknown("joint", mimic[0], moving)
            raise BadInputError(f'joint "{joint.name}" mimics an {cause}')
        if joints[mimic[0]] in chain or len(chain) > DEEPEST_CHAIN:
            raise BadInputError(f'joint "{joint.name}" mimics itself, through "{chain[-1].name}"')
        chain.append(joints[mimic[0]])


def _position_range(joint: Joint, joints: Mapping[str, Joint]) -> tuple[float, float]:
    """Give the range of positions that a joint can take, or that its mimic rule can give it."""
    if not joint.mimic:
        return joint.limits or (-math.inf, math.inf)
    leader, multiplier, offset = joint.mimic
    if not multiplier:
        return offset, offset
    ends = [multiplier * end + offset for end in _position_range(joints[leader], joints)]
    return min(ends), max(ends)


def _widen_follower_limits(
    joint: Joint, joints: Mapping[str, Joint], description: Description
) -> None:
    """Widen a mimic joint's limits to fit its rule, since they would otherwise stop its leader."""
    if not (joint.mimic and joint.limits):
        return
    lower, upper = joint.limits
    lowest, highest = _position_range(joint, joints)
    if max(lower - lowest, highest - upper) > _MIMIC_SLACK:
        description.warn(
            f'joint "{joint.name}": its limits, {lower:g} to {upper:g}, contradict its mimic rule, '
            f'by which "{joint.mimic[0]}" takes it from {lowest + 0:g} to {highest + 0:g}; '
            "the rule wins"
        )
        is_endless = math.isinf(lowest) and math.isinf(highest)
        joint.limits = None if is_endless else (min(lower, lowest), max(upper, highest))


def _initial_position(joint: Joint, joints: Mapping[str, Joint]) -> float:
    """Give a position that obeys the limits and mimic rule, so nothing snaps at the first step."""
    if joint.mimic:
        leader, multiplier, offset = joint.mimic
        return multiplier * _initial_position(joints[leader], joints) + offset
    lower, upper = joint.limits or (-math.inf, math.inf)
    return min(max(joint.reference if joint.start is None else joint.start, lower), upper)
