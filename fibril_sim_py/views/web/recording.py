"""Finds all that was to be seen at any time of a trace, after one replay."""

import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from msgspec import structs

from ...core.data.time import NS_PER_S
from ...core.math import rotations
from ...core.math.rotations import Transform
from ...core.physics.snapshot import SnapshotScene
from ...trace.reader import Trace
from ..beliefs import Grid, Plan
from ..run_summary import Detail, Picture, RunSummary
from .scene import Overlays, WebScene

SERVED = Detail(scans=12_000, hits=1500, pictures=300, snapshot_bytes=256 << 20)
OFFLINE = Detail(scans=600, hits=720, snapshot_bytes=64 << 20)


class _Tracks:
    """Holds items by their source, each in the order of time."""

    def __init__(self, items: Iterable[tuple[float, str, Any]]) -> None:
        self._times_s: dict[str, list[float]] = defaultdict(list)
        self._items: dict[str, list[Any]] = defaultdict(list)
        for time_s, source, item in items:
            self._times_s[source].append(time_s)
            self._items[source].append(item)

    def at(self, time_s: float) -> Iterator[tuple[str, Any]]:
        """Yield the latest item of each source that has had one."""
        for source, times_s in self._times_s.items():
            if count := bisect.bisect_right(times_s, time_s + 1e-9):
                yield source, self._items[source][count - 1]


class Recording:
    """Keeps a trace's snapshots, so that a seek takes no replay."""

    def __init__(self, trace: Trace, detail: Detail, on_progress: Callable[[float], None]) -> None:
        self.summary = summary = RunSummary(trace, on_progress, detail)
        stack = summary.stack
        self.times_s = [snapshot.time_ns / NS_PER_S for snapshot in summary.moments]
        self._scans = _Tracks((scan.time_s, scan.lidar, scan) for scan in summary.scans)
        believed: list[Plan | Grid] = [*stack.plans, *stack.grids]
        self._beliefs = _Tracks((item.time_s, item.topic, item) for item in believed)
        self._pictures = _Tracks((p.time_s, p.camera, p) for p in summary.pictures)
        self._estimates = _Tracks(
            (time_s, robot, Transform((x, y, 0), rotations.from_yaw(yaw_rad)))
            for robot, poses in stack.estimates.items()
            for time_s, x, y, yaw_rad in poses
        )
        self.world = SnapshotScene(summary.session.plan.model, summary.moments[0].state)

    def show(self, scene: WebScene, time_s: float) -> None:
        snapshot = self.summary.moments[
            max(bisect.bisect_right(self.times_s, time_s + 1e-9) - 1, 0)
        ]
        model = snapshot.model or self.summary.session.plan.model
        if model is not self.world.physics.source:
            self.world = SnapshotScene(model, snapshot.state)
        self.world.show(structs.replace(snapshot, model=None))
        scans = {name: scan.hits for name, scan in self._scans.at(time_s) if time_s <= scan.until_s}
        beliefs = [item for _, item in self._beliefs.at(time_s)]
        scene.show(self.world, Overlays(scans, beliefs, dict(self._estimates.at(time_s))))

    def pictures(self, time_s: float) -> Iterator[Picture]:
        return (picture for _, picture in self._pictures.at(time_s))

    def look(self, scene: WebScene) -> None:
        """Aim the cameras at the followed robot, or else at all that happens."""
        left, bottom, right, top = self.summary.view
        if scene.followed:
            scene.look_at(self.world, [scene.followed])
        else:
            scene.look_at(
                self.world, self.summary.landmarks.robots, [(left, bottom, 0), (right, top, 0)]
            )
