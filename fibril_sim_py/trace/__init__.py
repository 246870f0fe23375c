"""The semantic trace: one MCAP file from which a run is repeated exactly."""

from typing import TYPE_CHECKING

from .._lazy import exports

if TYPE_CHECKING:
    from .recorder import TraceRecorder
    from .replayer import ReplayResult, replay

__all__ = [
    "ReplayResult",
    "TraceRecorder",
    "replay",
]

__getattr__ = exports(
    __name__,
    {
        ".recorder": "TraceRecorder",
        ".replayer": "ReplayResult replay",
    },
)
