"""A map's YAML file, read as Nav2's map server reads it."""

import contextlib
from typing import Any

from msgspec import Struct

from ...core.data.config import Name, Positive
from ...errors import unknown

_TRUTHS = dict.fromkeys(("y", "yes", "true", "on"), True)
_TRUTHS |= dict.fromkeys(("n", "no", "false", "off"), False)


class MapFile(Struct, frozen=True, kw_only=True):
    """Like Nav2, we pass over any other keys."""

    image: Name
    resolution: Positive
    origin: tuple[float, float, float]
    negate: int | bool
    occupied_thresh: float
    free_thresh: float
    mode: str = "trinary"

    def __post_init__(self) -> None:
        if self.mode.lower() not in (modes := ("trinary", "scale", "raw")):
            raise ValueError(unknown("mode", self.mode, modes))

    def doubts(self) -> list[str]:
        """What Nav2 takes, and its author cannot have meant."""
        found = [
            f"its {key} is {value:g}, but is a share from 0 to 1"
            for key in ("occupied_thresh", "free_thresh")
            if not 0 <= (value := getattr(self, key)) <= 1
        ]
        if not found and self.free_thresh > self.occupied_thresh:
            found.append("its free_thresh is above its occupied_thresh; are they swapped?")
        if self.origin[2]:
            found.append(
                f"its origin has a yaw of {self.origin[2]:g} rad, so the walls are turned; AMCL "
                "and the costmaps ignore that yaw, and will not agree with the lidar"
            )
        return found


def typed(data: Any) -> Any:
    """To Nav2 each value is text, quoted or not, until its key says what it is."""
    if not isinstance(data, dict):
        return data
    numbers = ("resolution", "origin", "occupied_thresh", "free_thresh", "negate")
    values = data | {key: _number(data[key]) for key in numbers if key in data}
    if isinstance(negate := values.get("negate"), str):
        values["negate"] = _TRUTHS.get(negate.lower(), negate)
    elif isinstance(negate, float) and negate.is_integer():
        values["negate"] = int(negate)
    return values


def _number(value: Any) -> Any:
    if isinstance(value, list):
        return [_number(item) for item in value]
    with contextlib.suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value
