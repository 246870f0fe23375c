"""Where a lidar's beams have hit, from above."""

from collections import deque
from typing import Any

import numpy as np

from ..core.data.contracts import DeviceOutput
from ..core.data.samples import LIDAR_3D, PLANAR_LIDAR, POINT
from ..core.data.time import NS_PER_S
from ..core.plugin.model_builder import mount_name
from ..core.session import Session

_HISTORY_STEPS, _MAX_LIDARS = 2000, 12


class Scans:
    """Call `observe` after each step."""

    def __init__(self, session: Session) -> None:
        kinds = {PLANAR_LIDAR, LIDAR_3D}
        lidars = [d.id for d in session.plan.devices if kinds.intersection(d.kind.outputs)]
        self.lidars, self._session = lidars[:_MAX_LIDARS], session
        self._sites = [session.plan.model.site(mount_name(name)).id for name in self.lidars]
        self._history: deque[tuple[Any, Any]] = deque(maxlen=_HISTORY_STEPS)

    def observe(self) -> None:
        if self._sites:
            data = self._session.world.shapes()[1]
            self._history.append((data.site_xpos[self._sites], data.site_xmat[self._sites]))

    def hits(self, output: DeviceOutput, most: int) -> Any:
        """Of a scan that has just been delivered. Each beam goes from where it was cast."""
        scan, session = output.sample, self._session
        if output.schema == LIDAR_3D.schema:
            points = np.frombuffer(scan.data, POINT)
            points = points[:: 1 + len(points) // (most + 1)]
            local, times_s = np.array([points[axis] for axis in "xyz"]).T, points["time"]
        else:
            beams = np.flatnonzero(np.isfinite(scan.ranges_m))
            beams = beams[:: 1 + len(beams) // (most + 1)]
            angles, times_s = (
                scan.angle_min_rad + beams * scan.angle_increment_rad,
                beams * scan.time_increment_s,
            )
            local = (
                np.array([np.cos(angles), np.sin(angles), 0 * angles]).T
                * scan.ranges_m[beams, None]
            )
        age_ns = session.time_ns - output.nominal_time_ns - times_s * NS_PER_S
        ages = np.clip(age_ns // session.plan.timestep_ns, 0, len(self._history) - 1)
        hits, index = np.empty((len(local), 2)), self.lidars.index(output.device)
        for age in np.unique(ages):
            position, axes = (part[index] for part in self._history[-1 - int(age)])
            hits[ages == age] = position[:2] + local[ages == age] @ axes.reshape(3, 3)[:2].T
        return hits
