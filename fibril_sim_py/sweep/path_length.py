"""Measures how far each robot with a floating base travels."""

import math

import numpy as np

from ..core.data.time import NS_PER_S
from ..core.frames import SimulationHostFrame
from ..core.physics.lookup import FREE
from ..core.session import Session


class PathLengthMeter:
    """Integrates each robot's speed into `paths_m`, so a `set_pose` or a reset adds nothing."""

    def __init__(self, session: Session) -> None:
        model = session.plan.model
        self._world = session.world
        self._time_ns = 0
        self._dofs: dict[str, int] = {}
        for joint in np.flatnonzero(model.jnt_type == FREE).tolist():
            robot, is_part, _ = model.body(model.jnt_bodyid[joint]).name.partition("/")
            if is_part and robot in session.plan.namespaces:
                self._dofs.setdefault(robot, int(model.jnt_dofadr[joint]))
        self.paths_m = dict.fromkeys(self._dofs, 0.0)

    def note(self, frame: SimulationHostFrame) -> None:
        if frame.is_scheduled:
            passed_s = (frame.session_time_ns - self._time_ns) / NS_PER_S
            self._time_ns = frame.session_time_ns
            for robot, dof in self._dofs.items():
                speed_mps = math.hypot(*self._world.qvel[dof : dof + 3].tolist())
                self.paths_m[robot] += passed_s * speed_mps
