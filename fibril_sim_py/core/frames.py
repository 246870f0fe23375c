"""Defines the immutable frames that the step loop gives to its listeners."""

from typing import NamedTuple

from msgspec import Struct

from .data.contracts import DeviceOutput
from .physics.snapshot import Snapshot
from .plugin.expectation import Verdict
from .trace_records import Record

SNAPSHOT_RATE_HZ = 50


class SimulationHostFrame(Struct, frozen=True):
    """Holds what happened up to one step boundary.

    The fields after `verdicts` are for our front ends.

    A frame is scheduled if simulated time alone calls for it, so a replay has it too. The others
    show a pause or a reset, or carry trace records, and hold no output.
    """

    session_time_ns: int
    episode_time_ns: int
    episode: int
    outputs: tuple[DeviceOutput, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    snapshot: Snapshot | None = None
    trace_records: tuple[Record, ...] = ()
    is_scheduled: bool = True
    size_bytes: int = 0


class FramePolicy(Struct, frozen=True):
    """Sets the minimum rate of frames in simulated time, and says who needs snapshots in them."""

    rate_hz: float = 100.0
    for_tf: bool = False
    for_viewer: bool = False


class Displays(NamedTuple):
    """Says whether a run is shown in a window, and whether in a browser."""

    viewer: bool = False
    web: bool = False
