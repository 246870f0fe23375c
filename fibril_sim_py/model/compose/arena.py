"""Sizes the memory that MuJoCo works in, for worlds where its own guess is wrong.

MuJoCo reserves memory by the square of the degrees of freedom, which is far too much for loose
objects. It reserves none for its table of pairs of bodies, so many fixed ones overflow it.
"""

from typing import TYPE_CHECKING

from ...core.physics.entities import MAX_SPAWNED
from ...core.physics.lookup import BALL, FREE
from ...errors import BadInputError

if TYPE_CHECKING:
    import mujoco

MAX_BODIES = 20_000  # Their table of pairs is then 1.8 GB, of which little is ever touched.
_LARGE_BODIES = 500  # MuJoCo's guess is good for fewer.
_BASE_BYTES = 128 << 20
_BYTES_PER_DOF = 48 << 10  # A tight pile of boxes uses 33 KiB.


def size_arena(spec: "mujoco.MjSpec") -> None:
    """Set `spec.memory` to what the model and later spawns need, unless it has more already."""
    listed = spec.bodies  # Each such list of the whole spec takes quadratic time.
    joints = (joint for body in listed for joint in body.joints)
    dofs = sum({FREE: 6, BALL: 3}.get(int(joint.type), 1) for joint in joints)
    size_arena_for(spec, len(listed), dofs)


def size_arena_for(spec: "mujoco.MjSpec", bodies: int, dofs: int) -> None:
    """Do as `size_arena`, for a spec whose bodies and degrees of freedom are already counted."""
    if bodies < _LARGE_BODIES or spec.flexes:
        return
    if bodies > MAX_BODIES:
        raise BadInputError(
            f"it has {bodies} bodies, and the limit is {MAX_BODIES}; put scenery that never moves "
            "into fewer links"
        )
    pairs_bytes = 4 * (bodies + MAX_SPAWNED) ** 2
    spec.memory = max(spec.memory, _BASE_BYTES + pairs_bytes + _BYTES_PER_DOF * dofs)
