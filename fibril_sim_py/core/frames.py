"""The immutable frames that the step loop hands out."""

from msgspec import Struct

from .data.contracts import DeviceOutput
from .physics.snapshot import Snapshot
from .plugin.expectation import Verdict
from .trace_records import Record

SNAPSHOT_RATE_HZ = 50


class SimulationHostFrame(Struct, frozen=True):
    """What happened up to one boundary. The fields after `verdicts` are for our front ends.

    A scheduled frame is one that simulated time alone calls for, so a replay has it too. The others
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
    """The least rate of frames in simulated time, and who needs snapshots in them."""

    rate_hz: float = 100.0
    for_tf: bool = False
    for_viewer: bool = False
