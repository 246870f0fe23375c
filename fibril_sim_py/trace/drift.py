"""Measures how far a replay is from the states that its trace holds."""

import math

import numpy as np

from ..core.data.time import format_s
from ..core.math import rotations
from ..core.physics.lookup import INTERNAL
from ..core.physics.physics import Physics
from ..core.session import Session
from ..core.trace_records import STATE_ARRAYS, State
from ..errors import BadInputError


class Drift:
    """Tracks the largest distance and angle of any body from its recorded pose."""

    def __init__(self, session: Session) -> None:
        self.distance_m: float | None = None  # It is None until a state has been compared.
        self._angle_rad = 0.0
        self._where = ""
        self._session = session
        self._recorded: Physics | None = None

    def compare(self, state: State) -> None:
        """Compare the session with a recorded state. The session must be at the state's step."""
        session = self._session
        self.distance_m = self.distance_m or 0.0
        ours = session.physics
        if all(getattr(ours.data, n).tobytes() == getattr(state, n) for n in STATE_ARRAYS):
            return
        ours.update_poses()
        theirs = self._physics_in(state)
        for body in range(ours.model.nbody):
            name = ours.model.body(body).name
            if name.startswith(INTERNAL):
                continue
            turn = rotations.difference(ours.data.xquat[body], theirs.data.xquat[body])
            self._angle_rad = max(self._angle_rad, math.hypot(*turn))
            distance_m = math.dist(ours.data.xpos[body], theirs.data.xpos[body])
            if distance_m > self.distance_m:
                self.distance_m = distance_m
                self._where = f' (body "{name or body}", at {format_s(session.time_ns)})'

    def __str__(self) -> str:
        if self.distance_m is None:
            return "the trace holds no state by which to measure the drift"
        return (
            f"it drifted by up to {self.distance_m:.3g} m{self._where} "
            f"and {self._angle_rad:.3g} rad"
        )

    def _physics_in(self, state: State) -> Physics:
        """Give a second `Physics` that is set to a recorded state."""
        plan = self._session.plan
        physics = self._recorded = self._recorded or Physics(plan.model, plan.initial_state)
        physics.reset()
        ours = self._session.physics
        if ours.data is not ours.device_data:
            physics.adopt(ours.source)
        for name in STATE_ARRAYS:
            array = getattr(physics.data, name)
            stored = getattr(state, name)
            if len(stored) != array.nbytes:
                raise BadInputError(f"the {name} at step {state.step} does not fit the model")
            array.flat = np.frombuffer(stored)
        physics.update_poses()
        return physics
