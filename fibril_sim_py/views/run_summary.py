"""Replays a trace, and keeps a bounded amount of what a person would want to see of it."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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

MAX_MOMENTS, MAX_POSES, MAX_SCANS, MAX_HITS = 6000, 60_000, 600, 360
_FINEST_S, _LAST_SCANS, _RUN_UP_S, _MIN_VIEW_M = 0.02, 40, 1.0, 2.5


class Scan(NamedTuple):
    time_s: float
    lidar: str
    hits: Any


class Goal(NamedTuple):
    """A circle as x, y and radius, or a region as two corners."""

    label: str
    numbers: list[float]


class RunSummary:
    def __init__(self, trace: Trace, on_progress: Callable[[float], None]) -> None:
        setup, self.info = ReplayPlan(trace), summarise(trace)
        replay = Replay(setup, on_inputs=self._note_inputs)
        session = self.session = replay.loop.session
        self.length_s = self.info.steps * trace.timestep_ns / NS_PER_S
        self.scenery, self._scanner = Scenery(session), Scans(session)
        self.scenery.survey(0.0)
        self.scenery.note_poses(0.0)
        moments = min(MAX_MOMENTS, MAX_POSES // max(1, len(self.scenery.movers)))
        self._gap_s = max(_FINEST_S, self.length_s / moments)
        self.curves = Curves(session, self._gap_s)
        self.scans: list[Scan] = []
        self.verdicts: list[tuple[float, Verdict]] = []
        self.failure_s: float | None = None
        self.contacts: list[list[float]] = []
        self.snapshots: dict[str, Snapshot] = {"at the start": session.snapshot()}
        self._run_up: deque[Snapshot] = deque(maxlen=1 + round(_RUN_UP_S / self._gap_s))
        self._last_scans: deque[Scan] = deque(maxlen=_LAST_SCANS)
        self._next_scan_s = dict.fromkeys(self._scanner.lidars, 0.0)
        self._next_s, self._changes = 0.0, (0, -1)
        self._play(replay, on_progress)

    @property
    def goals(self) -> list[Goal]:
        found = []
        for planned in self.session.plan.expectations:
            config = planned.config
            if hasattr(config, "xyz_m") and hasattr(config, "within_m"):
                found.append(Goal(planned.label, [*config.xyz_m[:2], config.within_m]))
            elif region := getattr(config, "region", None):
                found.append(Goal(planned.label, [*region.min_m[:2], *region.max_m[:2]]))
        return found

    @property
    def view(self) -> list[float]:
        """Left, bottom, right and top of where the robots went, and of their goals."""
        movers = list(self.scenery.movers.values())
        movers = [mover for mover in movers if mover.is_robot] or movers
        points = [pose[1:3] for mover in movers for pose in mover.poses if len(pose) > 1]
        points += [tuple(goal.numbers[:2]) for goal in self.goals if len(goal.numbers) == 3]
        size_m = max((np.abs(mover.outline).max(initial=0) for mover in movers), default=0)
        least, most = np.min(points or [(0, 0)], axis=0), np.max(points or [(0, 0)], axis=0)
        half = np.maximum(0.6 * (most - least) + 3 * size_m, min(_MIN_VIEW_M / 2, 8 * size_m) or 1)
        return [*((least + most) / 2 - half).tolist(), *((least + most) / 2 + half).tolist()]

    def _note_inputs(self, inputs: Sequence[AdmittedInput]) -> None:
        for item in inputs:
            if item.device != WORLD:
                self.curves.note_input(item, self._time_s)

    def _play(self, replay: Replay, on_progress: Callable[[float], None]) -> None:
        session, loop = self.session, replay.loop
        loop.step_watchers.append(self._observe)
        loop.listeners.append(lambda _: on_progress(self._time_s / self.length_s))
        replay.play()
        self.result, self.divergence = replay.result(), replay.divergence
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
        session, time_s = self.session, self._time_s
        self._scanner.observe()
        if (changes := (session.episode.index, session.last_event_ns)) != self._changes:
            self._changes, self._next_s = changes, 0.0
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
        self._next_s = self._time_s + self._gap_s
        self.scenery.note_poses(self._time_s)
        self.curves.note_motion(self._time_s)
        self._run_up.append(self.session.snapshot())

    def _note_scan(self, scan: Scan) -> None:
        if scan.time_s >= self._next_scan_s[scan.lidar]:
            self._next_scan_s[scan.lidar] += self.length_s * len(self._next_scan_s) / MAX_SCANS
            self.scans.append(scan)
        else:
            self._last_scans.append(scan)

    def _note_failure(self, verdict: Verdict | None) -> None:
        self.failure_s, self._next_s = self._time_s, 0.0
        self.scans += self._last_scans
        if self._run_up:
            self.snapshots["just before"] = self._run_up[0]
        self.snapshots["at the failure"] = self.session.snapshot()
        if verdict and re.search("touch|contact", verdict.measured + verdict.expectation):
            self.contacts = _contacts(
                *self.session.world.shapes(with_contacts=True), verdict.measured
            )


def _contacts(model: Any, data: Any, account: str) -> list[list[float]]:
    """Those between the things that a verdict names; or else all that are not with a floor."""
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
