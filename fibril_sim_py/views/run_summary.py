"""Replays a trace, and keeps a bounded amount of what a person would want to see of it."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..core.data.contracts import AdmittedInput
from ..core.data.events import WORLD
from ..core.data.time import NS_PER_S
from ..core.physics.geometry import LEVEL, geom_name
from ..core.physics.lookup import own_bodies
from ..core.physics.snapshot import Snapshot
from ..core.plugin.expectation import Verdict
from ..trace.reader import Trace
from ..trace.replayer import Replay, ReplayPlan
from ..trace.summary import summarise
from .curves import Curves
from .scans import Scans
from .scenery import Scenery

if TYPE_CHECKING:
    import mujoco

MAX_MOMENTS = 6000
MAX_POSES = 60_000
MAX_SCANS = 600
MAX_HITS = 360
_MIN_GAP_S = 0.02
_LAST_SCANS = 40
_BEFORE_FAILURE_S = 1.0
_MIN_VIEW_M = 2.5


class Scan(NamedTuple):
    """Holds the x and y of the points that one lidar scan hit."""

    time_s: float
    lidar: str
    hits: Any


class Goal(NamedTuple):
    """Describes an expectation's goal: a circle as x, y and radius, or a region as two corners."""

    label: str
    numbers: list[float]


class RunSummary:
    """Replays a trace, and collects its paths, scans, curves, verdicts and snapshots."""

    def __init__(self, trace: Trace, on_progress: Callable[[float], None]) -> None:
        setup = ReplayPlan(trace)
        self.info = summarise(trace)
        replay = Replay(setup, on_inputs=self._note_inputs)
        session = self.session = replay.loop.session
        self.length_s = self.info.steps * trace.timestep_ns / NS_PER_S
        self.scenery = Scenery(session)
        self._scanner = Scans(session)
        self.scenery.survey(0.0)
        self.scenery.note_poses(0.0)
        moments = min(MAX_MOMENTS, MAX_POSES // max(1, len(self.scenery.movers)))
        self._gap_s = max(_MIN_GAP_S, self.length_s / moments)
        self.curves = Curves(session, self._gap_s)
        self.scans: list[Scan] = []
        self.verdicts: list[tuple[float, Verdict]] = []
        self.failure_s: float | None = None
        self.contacts: list[list[float]] = []
        self.snapshots: dict[str, Snapshot] = {"at the start": session.snapshot()}
        self._recent_snapshots: deque[Snapshot] = deque(
            maxlen=1 + round(_BEFORE_FAILURE_S / self._gap_s)
        )
        self._last_scans: deque[Scan] = deque(maxlen=_LAST_SCANS)
        self._next_scan_s = dict.fromkeys(self._scanner.lidars, 0.0)
        self._next_s = 0.0
        self._changes = (0, -1)
        self._play(replay, on_progress)

    @property
    def goals(self) -> list[Goal]:
        found = []
        for planned in self.session.plan.expectations:
            config = getattr(planned.config, "navigate_to", planned.config)
            if hasattr(config, "xyz_m") and hasattr(config, "within_m"):
                found.append(Goal(planned.label, [*config.xyz_m[:2], config.within_m]))
            elif region := getattr(config, "region", None):
                found.append(Goal(planned.label, [*region.min_m[:2], *region.max_m[:2]]))
        return found

    @property
    def view(self) -> list[float]:
        """Give the left, bottom, right and top of a box around the robots' paths and goals."""
        movers = list(self.scenery.movers.values())
        movers = [mover for mover in movers if mover.is_robot] or movers
        points = [pose[1:3] for mover in movers for pose in mover.poses if len(pose) > 1]
        points += [tuple(goal.numbers[:2]) for goal in self.goals if len(goal.numbers) == 3]
        size_m = max((np.abs(mover.outline).max(initial=0) for mover in movers), default=0)
        lowest = np.min(points or [(0, 0)], axis=0)
        highest = np.max(points or [(0, 0)], axis=0)
        min_half_m = min(_MIN_VIEW_M / 2, 8 * size_m) or 1
        half = np.maximum(0.6 * (highest - lowest) + 3 * size_m, min_half_m)
        centre = (lowest + highest) / 2
        return [*(centre - half).tolist(), *(centre + half).tolist()]

    def _note_inputs(self, inputs: Sequence[AdmittedInput]) -> None:
        for item in inputs:
            if item.device != WORLD:
                self.curves.note_input(item, self._time_s)

    def _play(self, replay: Replay, on_progress: Callable[[float], None]) -> None:
        session = self.session
        loop = replay.loop
        loop.step_watchers.append(self._observe)
        loop.listeners.append(lambda _: on_progress(self._time_s / self.length_s))
        replay.play()
        self.result = replay.result()
        self.divergence = replay.divergence
        if not self.result.fault:
            self._note_moment()
            if self.failure_s is None and self.result.outcome == "failed":
                self._note_failure(None)
            elif self.failure_s != self._time_s:
                self.snapshots["at the end"] = session.snapshot()
        elif self.failure_s is None:
            self.failure_s = self._time_s
        self.scans.sort(key=lambda scan: scan.time_s)

    @property
    def _time_s(self) -> float:
        return self.session.time_ns / NS_PER_S

    def _observe(self) -> None:
        session = self.session
        time_s = self._time_s
        self._scanner.observe()
        changes = (session.episode.index, session.last_event_ns)
        if changes != self._changes:
            self._changes = changes
            self._next_s = 0.0
            self.scenery.survey(time_s)
        for verdict in session.verdicts[len(self.verdicts) :]:
            self.verdicts.append((time_s, verdict))
            if not verdict.met and self.failure_s is None:
                self._note_failure(verdict)
        if time_s >= self._next_s - 1e-9:
            self._note_moment()
        for output in session.delivered:
            if (
                output.device in self._next_scan_s
                and output.delivery_time_ns > session.time_ns - session.plan.timestep_ns
            ):
                self._note_scan(Scan(time_s, output.device, self._scanner.hits(output, MAX_HITS)))

    def _note_moment(self) -> None:
        """Sample the poses and the curves, and keep a snapshot in case a failure follows."""
        self._next_s = self._time_s + self._gap_s
        self.scenery.note_poses(self._time_s)
        self.curves.note_motion(self._time_s)
        self._recent_snapshots.append(self.session.snapshot())

    def _note_scan(self, scan: Scan) -> None:
        """Keep scans at even intervals, and the latest others in case a failure follows."""
        if scan.time_s >= self._next_scan_s[scan.lidar]:
            self._next_scan_s[scan.lidar] += self.length_s * len(self._next_scan_s) / MAX_SCANS
            self.scans.append(scan)
        else:
            self._last_scans.append(scan)

    def _note_failure(self, verdict: Verdict | None) -> None:
        """Keep the scans, snapshots and contacts that show the first failure."""
        self.failure_s = self._time_s
        self._next_s = 0.0
        self.scans += self._last_scans
        if self._recent_snapshots:
            self.snapshots["just before"] = self._recent_snapshots[0]
        self.snapshots["at the failure"] = self.session.snapshot()
        if verdict and re.search("touch|contact", verdict.measured + verdict.expectation):
            self.contacts = _contacts(
                *self.session.world.shapes(with_contacts=True), verdict.measured
            )


def _contacts(model: "mujoco.MjModel", data: "mujoco.MjData", account: str) -> list[list[float]]:
    """Give the x and y of the contacts between the things that a verdict names.

    If there are none, give those of all contacts that are not with a floor.
    """
    contact = data.contact
    bodies = model.geom_bodyid[contact.geom].tolist()
    is_between = np.array([not own_bodies(model, max(pair))[min(pair)] for pair in bodies], bool)
    is_between &= contact.dist <= 0
    is_named = [
        all(geom_name(model, geom).rpartition("/")[2] in account for geom in pair)
        for pair in contact.geom.tolist()
    ]
    for chosen in (
        is_between & np.array(is_named, bool),
        is_between & (np.abs(contact.frame[:, 2]) < LEVEL),
    ):
        if chosen.any():
            return list(contact.pos[chosen][:20, :2].round(3).tolist())
    return []
