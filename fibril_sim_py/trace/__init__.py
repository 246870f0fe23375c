"""The semantic trace: one MCAP file from which a run is repeated exactly."""

from typing import TYPE_CHECKING

from .._lazy import exports

if TYPE_CHECKING:
    from .replayer import ReplayResult, replay

__all__ = [
    "ReplayResult",
    "replay",
]

__getattr__ = exports(
    __name__,
    {
        ".replayer": "ReplayResult replay",
    },
)
