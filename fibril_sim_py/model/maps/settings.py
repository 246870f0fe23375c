"""Reads a map's YAML file as Nav2's map server does."""

import contextlib
from typing import Any

from msgspec import Struct

from ...core.data.config import Name, Positive
from ...errors import unknown

_BOOLEANS = dict.fromkeys(("y", "yes", "true", "on"), True)
_BOOLEANS |= dict.fromkeys(("n", "no", "false", "off"), False)


class MapFile(Struct, frozen=True, kw_only=True):
    """The keys of a map's YAML file. As in Nav2, any other keys are ignored."""

    image: Name
    resolution: Positive
    origin: tuple[float, float, float]
    negate: int | bool
    occupied_thresh: float
    free_thresh: float
    mode: str = "trinary"

    def __post_init__(self) -> None:
        modes = ("trinary", "scale", "raw")
        if self.mode.lower() not in modes:
            raise ValueError(unknown("mode", self.mode, modes))

    def suspect_settings(self) -> list[str]:
        """List the settings that Nav2 accepts, but that the map's author cannot have meant."""
        found = []
        for key in ("occupied_thresh", "free_thresh"):
            value = getattr(self, key)
            if not 0 <= value <= 1:
                found.append(f"its {key} is {value:g}, but is a share from 0 to 1")
        if not found and self.free_thresh > self.occupied_thresh:
            found.append("its free_thresh is above its occupied_thresh; are they swapped?")
        if self.origin[2]:
            found.append(
                f"its origin has a yaw of {self.origin[2]:g} rad, so the walls are turned; AMCL "
                "and the costmaps ignore that yaw, and will not agree with the lidar"
            )
        return found


def typed(data: Any) -> Any:
    """Convert the values of a parsed map file to the types that their keys call for.

    Nav2 treats each value as text, quoted or not, until its key says what it is.
    """
    if not isinstance(data, dict):
        return data
    numbers = ("resolution", "origin", "occupied_thresh", "free_thresh", "negate")
    values = data | {key: _number(data[key]) for key in numbers if key in data}
    if isinstance(negate := values.get("negate"), str):
        values["negate"] = _BOOLEANS.get(negate.lower(), negate)
    elif isinstance(negate, float) and negate.is_integer():
        values["negate"] = int(negate)
    return values


def _number(value: Any) -> Any:
    if isinstance(value, list):
        return [_number(item) for item in value]
    with contextlib.suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value
