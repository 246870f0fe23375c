"""`fibril_sim/no_contact`: two bodies, with their subtrees, never touch."""

from ..core.config import Config, Name
from ..core.errors import BadInputError
from ..core.expectation import Expectation
from ..core.names import Scope, has_dofs, subtree
from ..core.world import WorldView


class NoContactConfig(Config, frozen=True, kw_only=True):
    between: tuple[Name, Name]


def contact_sides(names: Scope, between: tuple[str, str]) -> tuple[set[int], set[int]]:
    """The bodies of each side. Where one subtree holds the other, it stands for the rest."""
    first, second = (subtree(names.model, names.body(name, "between")) for name in between)
    if first == second:
        raise BadInputError("name two different bodies", "between")
    if not any(has_dofs(names.model, body) for body in first | second):
        raise BadInputError(
            "neither body has a joint, and MuJoCo finds no contact between such bodies", "between"
        )
    return first - second or first, second - first or second


class NoContact(Expectation):
    config_type = NoContactConfig

    def __init__(self, config: NoContactConfig, names: Scope) -> None:
        self._between = config.between
        self._sides = contact_sides(names, config.between)

    def observe(self, world: WorldView) -> tuple[bool, str] | None:
        depth_m = world.penetration_m(*self._sides)
        if depth_m is None:
            return None
        return False, f"{self._between[0]} touches {self._between[1]}, {depth_m * 1000:.2f} mm deep"
