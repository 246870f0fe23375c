"""Finds where a lidar's beams have hit."""

from collections import deque

import numpy as np

from ..core.data.contracts import DeviceOutput
from ..core.data.samples import LIDAR_3D, PLANAR_LIDAR, POINT
from ..core.data.time import NS_PER_S
from ..core.plan import SimulationPlan
from ..core.plugin.model_builder import mount_name
from ..core.session import Session

_HISTORY_STEPS = 2000
_MAX_LIDARS = 12


def shown_lidars(plan: SimulationPlan) -> list[str]:
    kinds = {PLANAR_LIDAR, LIDAR_3D}
    return [d.id for d in plan.devices if kinds.intersection(d.kind.outputs)][:_MAX_LIDARS]


class Scans:
    """Remembers the lidars' recent poses, to place their hits. Call `observe` after each step."""

    def __init__(self, session: Session) -> None:
        self.lidars = shown_lidars(session.plan)
        self._session = session
        self._sites = [session.plan.model.site(mount_name(name)).id for name in self.lidars]
        self._history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_HISTORY_STEPS)

    def observe(self) -> None:
        if self._sites:
            data = self._session.world.shapes()[1]
            self._history.append((data.site_xpos[self._sites], data.site_xmat[self._sites]))

    def hits(self, output: DeviceOutput, most: int) -> np.ndarray:
        """Give at most `most` hits of a scan that has just been delivered, in the world.

        Each beam starts from where the lidar was when the beam was cast.
        """
        session = self._session
        local, times_s = local_hits(output, most)
        age_ns = session.time_ns - output.nominal_time_ns - times_s * NS_PER_S
        ages = np.clip(age_ns // session.plan.timestep_ns, 0, len(self._history) - 1)
        hits = np.empty(local.shape, np.float32)
        index = self.lidars.index(output.device)
        for age in np.unique(ages):
            position, axes = (part[index] for part in self._history[-1 - int(age)])
            hits[ages == age] = position + local[ages == age] @ axes.reshape(3, 3).T
        return hits


def local_hits(output: DeviceOutput, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Give at most `most` hits of a scan in the lidar's frame, and their times within the scan."""
    scan = output.sample
    if output.schema == LIDAR_3D.schema:
        points = np.frombuffer(scan.data, POINT)
        points = points[:: 1 + len(points) // (most + 1)]
        return np.array([points[axis] for axis in "xyz"]).T, points["time"]
    beams = np.flatnonzero(np.isfinite(scan.ranges_m))
    beams = beams[:: 1 + len(beams) // (most + 1)]
    angles = scan.angle_min_rad + beams * scan.angle_increment_rad
    directions = np.array([np.cos(angles), np.sin(angles), 0 * angles]).T
    return directions * scan.ranges_m[beams, None], beams * scan.time_increment_s
