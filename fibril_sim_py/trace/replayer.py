"""Runs a trace again, and says whether it came out the same."""

import os
from collections.abc import Callable, Iterator

from msgspec import Struct

from ..core.expectation import Verdict
from ..core.frames import FramePolicy, HostedInstance, SimulationHostFrame
from ..core.plan import SimulationPlan
from ..core.time import NS_PER_S
from ..manifest.loader import load_plan
from .compare import Difference
from .departure import Departure
from .player import Player
from .reader import Trace
from .summary import summarise


class ReplayResult(Struct, frozen=True, kw_only=True):
    """`outcome` and `message` are the recorded run's; `fault` and `verdicts` are the replay's."""

    steps: int
    session_time_ns: int
    difference: Difference | None
    cut_short: bool
    outcome: str | None
    message: str
    fault: str | None
    verdicts: tuple[Verdict, ...]
    warnings: tuple[str, ...]

    @property
    def identical(self) -> bool:
        return self.difference is None


class Replay:
    """A trace with the plan that it is played on: its own, or a changed manifest's."""

    def __init__(self, trace: Trace, manifest: str | os.PathLike[str] | None = None) -> None:
        self.trace, self.is_changed = trace, manifest is not None
        self.plan: SimulationPlan = (
            trace.plan() if manifest is None else load_plan(manifest, seed=trace.provenance.seed)
        )
        self.warnings = trace.warnings(self.plan)

    def check_deadlines(self) -> None:
        """A changed manifest may expect something that the trace is too short to show."""
        if self.is_changed and self.plan.expectations:
            self.plan.check_duration(
                summarise(self.trace).steps * self.trace.timestep_ns / NS_PER_S
            )

    def frames(self, policy: FramePolicy | None = None) -> Iterator[SimulationHostFrame]:
        instance = self._instance = HostedInstance(self.plan, policy)
        player = self._player = Player(self.trace, instance, verify=not self.is_changed)
        departure = self._departure = Departure(self.trace, instance) if self.is_changed else None
        yield instance.frame()
        for frame_is_due in player.steps:
            if departure:
                departure.observe()
            if frame_is_due:
                yield instance.frame()

    def result(self, finished: bool = True) -> ReplayResult:
        """Call after `frames`."""
        instance, player, end = self._instance, self._player, self._player.end
        return ReplayResult(
            steps=instance.session_time_ns // self.plan.timestep_ns,
            session_time_ns=instance.session_time_ns,
            difference=self._departure.result() if self._departure else player.difference,
            cut_short=finished and not (end or player.difference or player.fault),
            outcome=end.outcome if end else None,
            message=end.message if end else "",
            fault=str(player.fault) if player.fault else None,
            verdicts=instance.verdicts,
            warnings=tuple(self.warnings),
        )


def replay(
    trace: str | os.PathLike[str],
    *,
    manifest: str | os.PathLike[str] | None = None,
    on_frame: Callable[[SimulationHostFrame], object] | None = None,
) -> ReplayResult:
    """Re-simulate a trace and check its digests.

    With `manifest`, the recorded commands drive that in its place, and `difference` is where the
    trajectory first departs.
    """
    run = Replay(Trace(trace), manifest)
    run.check_deadlines()
    for frame in run.frames():
        if on_frame:
            on_frame(frame)
    return run.result()
