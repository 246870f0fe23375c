"""Replays a trace, and keeps a bounded amount of what a person would want to see of it."""

import functools
import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ..core.data.contracts import AdmittedInput, DeviceOutput
from ..core.data.events import WORLD
from ..core.data.time import NS_PER_S, to_ns
from ..core.physics.lookup import FrameId
from ..core.physics.snapshot import Snapshot
from ..core.plugin.expectation import Verdict
from ..core.session import NO_CONSUMERS, Connections
from ..trace.reader import Trace
from ..trace.replayer import Replay, ReplayPlan
from ..trace.summary import summarise
from .camera_pictures import CameraPictures, as_jpeg
from .contacts import hit_geoms, marked_contacts
from .curves import Curves
from .landmarks import landmarks_of
from .outlines import Outline, outlines
from .scans import Scans
from .scenery import Scenery
from .stack_history import Span, StackHistory
from .topic_curves import TopicCurves
from .wording import headline, keys_in_words, rounded

MAX_MOMENTS = 6000
MAX_POSES = 60_000
MAX_EVENTS = 1000
_MIN_GAP_S = 0.02
_LAST_SCANS = 40
_MAX_CONTACTS = 20
_BEFORE_FAILURE_S = 1.0
_MIN_VIEW_M = 2.5


class Detail(NamedTuple):
    """Limits the scans, the hits of each, each camera's pictures, and the bytes of snapshots."""

    scans: int = 600
    hits: int = 360
    pictures: int = 0
    snapshot_bytes: int = 0


FROM_ABOVE = Detail()


class Scan(Struct):
    """Holds the points that a lidar hit. It stands for that lidar's scans until `until_s`."""

    time_s: float
    until_s: float
    lidar: str
    hits: Any


class Picture(NamedTuple):
    """Holds a camera's picture, as a JPEG."""

    time_s: float
    camera: str
    jpeg: bytes


class RunSummary:
    """Replays a trace, and collects its paths, scans, curves, verdicts and snapshots."""

    def __init__(
        self, trace: Trace, on_progress: Callable[[float], None], detail: Detail = FROM_ABOVE
    ) -> None:
        setup = ReplayPlan(trace)
        self.info = summarise(trace)
        self.length_s = self.info.steps * trace.timestep_ns / NS_PER_S
        self.landmarks = landmarks_of(setup.plan)
        self.stack = StackHistory(setup.plan, self.landmarks, self.length_s)
        gap_ns = to_ns(max(0.2, self.length_s / (detail.pictures or 1)))
        self._cameras = CameraPictures(setup.plan, gap_ns)
        wanted = NO_CONSUMERS
        if detail.pictures:
            wanted = Connections(self._wants_picture)
        replay = Replay(setup, wanted, on_inputs=self._note_inputs, on_stack_record=self.stack.note)
        session = self.session = replay.loop.session
        self.scenery = Scenery(session)
        self.scenery.survey(0.0)
        self.scenery.note_poses(0.0)
        moments = min(MAX_MOMENTS, MAX_POSES // max(1, len(self.scenery.movers)))
        self._gap_s = max(_MIN_GAP_S, self.length_s / moments)
        self.curves = Curves(session, self._gap_s)
        self.topic_curves = TopicCurves(session.plan, 4 * self.length_s / MAX_MOMENTS or 1)
        self.scans: list[Scan] = []
        self.pictures: list[Picture] = []
        self.verdicts: list[tuple[float, Verdict]] = []
        self.failure_s: float | None = None
        self.contacts: list[list[float]] = []
        self.hit_outlines: list[Outline] = []
        self.snapshots: dict[str, Snapshot] = {"at the start": session.snapshot()}
        self.moments = [session.snapshot()]  # They are kept only with `snapshot_bytes`.
        most = detail.snapshot_bytes / (len(self.moments[0].state) + 200)
        self._moment_gap_s = max(_MIN_GAP_S, self.length_s / most) if most else math.inf
        self._detail = detail
        self._steps: list[Span] = []
        self._scanner = Scans(session)
        self._recent_snapshots: deque[Snapshot] = deque(
            maxlen=1 + round(_BEFORE_FAILURE_S / self._gap_s)
        )
        self._last_scans: deque[Scan] = deque(maxlen=_LAST_SCANS)
        self._kept_scans: dict[str, Scan] = {}
        self._truths = {
            robot.id: functools.partial(session.world.pose, FrameId(robot.body))
            for robot in self.landmarks.robots
        }
        self._next_s = 0.0
        self._changes = (0, -1)
        self._play(replay, on_progress)

    @property
    def headline(self) -> str:
        result = self.result
        verdicts = (*self.session.misses(), *self.session.standings())
        said = headline(result.outcome or "cut short", result.message, verdicts, self.length_s)
        failure_s = self.failure_s or -1
        for from_s, to_s, kind, label in self.spans():
            if kind == "fault" and from_s <= failure_s <= to_s:
                return f'{said.removesuffix(".")}, during the fault "{label}".'
        return said

    @property
    def view(self) -> list[float]:
        """Give the left, bottom, right and top of a box around the goals and all that has moved."""
        movers = list(self.scenery.movers.values())
        movers = [m for m in movers if m.is_robot or len(m.poses) > 2] or movers
        places = [(pose[1:3], mover) for mover in movers for pose in mover.poses if len(pose) > 1]
        sizes_m = {mover.name: np.abs(mover.outline).max(initial=0) for mover in movers}
        circles = [(*place, sizes_m[mover.name]) for place, mover in places]
        circles += [(*g.place[:2], g.radius_m) for g in self.landmarks.goals if not g.corner]
        centres, radii = np.hsplit(np.array(circles or [(0, 0, 1)]), [2])
        lowest, highest = (centres - radii).min(axis=0), (centres + radii).max(axis=0)
        has_lidar = bool(self._scanner.lidars)
        half = np.maximum(0.6 * (highest - lowest), _MIN_VIEW_M / 2 if has_lidar else 0.1)
        centre = (lowest + highest) / 2
        return [*(centre - half).tolist(), *(centre + half).tolist()]

    def events(self) -> list[tuple[float, str, str]]:
        """Give the kind and the text of each event, reset and verdict, at a time that shows it."""
        step_ns = self.info.timestep_ns
        found = [
            (
                (event.time_ns + step_ns) / NS_PER_S,
                "event",
                f"{event.title}: {keys_in_words(event.keys)}",
            )
            for event in self.info.events[:MAX_EVENTS]
        ]
        starts_ns = self.info.episode_starts_ns[1:MAX_EVENTS]
        found += [((start_ns + step_ns) / NS_PER_S, "event", "reset") for start_ns in starts_ns]
        for time_s, verdict in self.verdicts[:MAX_EVENTS]:
            text = f"{verdict.expectation} {'met' if verdict.met else 'missed'}: {verdict.account}"
            found.append((time_s, "met" if verdict.met else "error", rounded(text)))
        return sorted(found, key=lambda event: event[0])

    def spans(self) -> Iterator[Span]:
        """Yield the stretch of each step of the mission, and of each fault."""
        yield from self._steps[:MAX_EVENTS]
        for label, began_s in self.stack.began_s.items():
            yield Span(began_s, self.length_s, "open", label)
        for event in self.info.events[:MAX_EVENTS]:
            if event.verb == "fault":
                resets = (t / NS_PER_S for t in self.info.episode_starts_ns if t > event.time_ns)
                from_s = event.time_ns / NS_PER_S
                to_s = min(
                    from_s + (event.keys.get("for_s") or math.inf), next(resets, self.length_s)
                )
                what = f"{event.keys['device']} {event.keys['kind']}"
                yield Span(from_s, to_s, "fault", f"{event.id}: {what}" if event.id else what)

    def _wants_picture(self, device: str, part: str) -> bool:
        return self._cameras.wants(device, part, self.session.time_ns)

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
            self._keep_snapshot()
        elif self.failure_s is None:
            self.failure_s = self._time_s
        self.scans.sort(key=lambda scan: scan.time_s)
        self.stack.finish()
        self.topic_curves.finish(self._time_s)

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
            self._keep_snapshot()
        elif time_s >= self.moments[-1].time_ns / NS_PER_S + self._moment_gap_s - 1e-9:
            self._keep_snapshot()
        for message in session.stack.messages:
            self.topic_curves.note(message, time_s)
        for verdict in session.verdicts[len(self.verdicts) :]:
            self._note_verdict(verdict)
        if time_s >= self._next_s - 1e-9:
            self._note_moment()
        for output in session.delivered:
            if output.delivery_time_ns > session.time_ns - session.plan.timestep_ns:
                if output.device in self._scanner.lidars:
                    self._note_scan(output)
                elif self._cameras.has_picture(output):
                    self.pictures.append(Picture(time_s, output.device, as_jpeg(output)))

    def _keep_snapshot(self) -> None:
        if self._detail.snapshot_bytes and self.moments[-1].time_ns < self.session.time_ns:
            self.moments.append(self.session.snapshot())

    def _note_moment(self) -> None:
        """Sample the poses and the curves, and keep a snapshot in case a failure follows."""
        self._next_s = self._time_s + self._gap_s
        self.scenery.note_poses(self._time_s)
        self.curves.note_motion(self._time_s)
        self.stack.note_estimates(self._time_s, self._truths)
        self._recent_snapshots.append(self.session.snapshot())

    def _note_verdict(self, verdict: Verdict) -> None:
        time_s = self._time_s
        self.verdicts.append((time_s, verdict))
        if any(step.label == verdict.expectation for step in self.session.plan.mission):
            opened_s = self._steps[-1].to_s if self._steps else 0.0
            began_s = self.stack.began_s.pop(verdict.expectation, opened_s)
            kind = "met" if verdict.met else "error"
            self._steps.append(Span(began_s, time_s, kind, verdict.expectation))
        if not verdict.met and self.failure_s is None:
            self._note_failure(verdict)

    def _note_scan(self, output: DeviceOutput) -> None:
        """Keep scans at even intervals and after each gap, and the latest in case of a failure."""
        time_s = self._time_s
        until_s = time_s + 1.5 / self.session.plan.device(output.device).config.rate_hz
        kept = self._kept_scans.get(output.device)
        has_gone_on = kept is not None and time_s <= kept.until_s
        if kept and has_gone_on:
            kept.until_s = until_s
        hits = self._scanner.hits(output, self._detail.hits)
        scan = Scan(time_s, until_s, output.device, hits)
        gap_s = self.length_s * len(self._scanner.lidars) / self._detail.scans
        is_crowded = len(self.scans) > 2 * self._detail.scans
        is_due = not kept or time_s >= kept.time_s + gap_s or not (has_gone_on or is_crowded)
        if is_due:
            self._kept_scans[output.device] = scan
            self.scans.append(scan)
        else:
            self._last_scans.append(scan)

    def _note_failure(self, verdict: Verdict | None) -> None:
        """Keep the scans, snapshots and contacts that show the first failure."""
        self.failure_s = self._time_s
        self._next_s = 0.0
        self.scans += self._last_scans
        self.stack.note_failure(self._time_s)
        self.stack.note_estimates(self._time_s, self._truths, is_urgent=True)
        self._keep_snapshot()
        if self._recent_snapshots:
            self.snapshots["just before"] = self._recent_snapshots[0]
        self.snapshots["at the failure"] = self.session.snapshot()
        if verdict and re.search("touch|contact", verdict.measured + verdict.expectation):
            self._note_contacts(verdict.measured)

    def _note_contacts(self, account: str) -> None:
        """Keep the places of the contacts that a verdict speaks of, and outline what was hit."""
        model, data = self.session.world.shapes(with_contacts=True)
        marked = marked_contacts(model, data, account)[:_MAX_CONTACTS]
        places = data.contact.pos[marked]
        self.contacts = places[:, :2].round(3).tolist()
        for geom in hit_geoms(model, data.contact.geom[marked], self.landmarks.robots):
            self.hit_outlines += outlines(model, data, geom, places[0, 2])
