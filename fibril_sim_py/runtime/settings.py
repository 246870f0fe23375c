"""Defines the settings of a host thread."""

from collections.abc import Callable
from typing import NamedTuple

from ..core.data.time import NEVER_NS, duration_to_ns
from ..core.plan import SimulationPlan
from ..errors import BadInputError


class HostSettings(NamedTuple):
    """Says how fast a host runs, and when it starts and stops.

    `fast_forward` is called until it gives False, before the host's first step of its own.
    """

    realtime_factor: float = 1.0
    stop_ns: int = NEVER_NS
    start_paused: bool = False
    keep_frames: bool = True
    fast_forward: Callable[[], bool] | None = None


def host_settings(
    plan: SimulationPlan, realtime_factor: float | None, duration_s: float | None
) -> HostSettings:
    """Check the pace and the duration, and make their settings. The default pace is the plan's."""
    if realtime_factor is None:
        realtime_factor = plan.runtime.pace(default=1.0)
    if not realtime_factor > 0:
        raise BadInputError(f"realtime_factor must be above 0, not {realtime_factor}")
    if duration_s is None:
        return HostSettings(realtime_factor)
    stop_ns = duration_to_ns(duration_s, "duration_s")
    plan.check_duration(duration_s)
    return HostSettings(realtime_factor, stop_ns)
