"""Keeps what the stack believed and did over a whole run, within a budget of bytes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from ..core.data.stack_records import HeardMessage, MissionEvent, StackRecord
from ..core.data.time import NS_PER_S
from ..core.math.rotations import Transform
from ..core.plan import SimulationPlan
from .beliefs import Beliefs, Grid, Plan
from .curves import Curve
from .landmarks import Landmarks

MAX_GRID_BYTES = 2_000_000
MAX_PLAN_POINTS = 60_000
MAX_ESTIMATES = 20_000
_T = TypeVar("_T", bound=Grid | Plan)


class Span(NamedTuple):
    """Holds a stretch of the timeline. Its `kind` is `met`, `error`, `open` or `fault`."""

    from_s: float
    to_s: float
    kind: str
    label: str


class StackHistory:
    """Takes a replay's records of the stack. `estimates` has times, x, y and yaws, by robot."""

    def __init__(self, plan: SimulationPlan, landmarks: Landmarks, length_s: float) -> None:
        self.plans: list[Plan] = []
        self.grids: list[Grid] = []
        self.estimates: dict[str, list[tuple[float, float, float, float]]] = {}
        self.began_s: dict[str, float] = {}  # This has the mission's open steps, by their labels.
        self._plan = plan
        self._beliefs = Beliefs(landmarks)
        self._gap_s = max(0.1, length_s * len(landmarks.robots) / MAX_ESTIMATES)
        self._next_s = 0.0
        self._errors: dict[str, Curve] = {}
        self._focus_s = math.inf

    @property
    def error_curves(self) -> list[Curve]:
        return list(self._errors.values())

    def note(self, record: StackRecord) -> None:
        time_s = record.step * self._plan.timestep_ns / NS_PER_S
        if isinstance(record, MissionEvent) and record.state == "began":
            self.began_s[self._plan.mission[record.index].label] = time_s
        elif isinstance(record, HeardMessage):
            shown = self._beliefs.take(record, time_s)
            if isinstance(shown, Plan):
                self.plans.append(shown)
            elif isinstance(shown, Grid):
                self.grids.append(shown)
                if len(self.grids) % 1000 == 0:
                    self._thin(10)

    def note_estimates(
        self, time_s: float, truths: Mapping[str, Callable[[], Transform]], is_urgent: bool = False
    ) -> None:
        """Add the robots' estimated poses if that is due, and how far off they are."""
        if time_s < self._next_s and not is_urgent:
            return
        self._next_s = time_s + self._gap_s
        for robot, pose in self._beliefs.estimates(time_s):
            x, y, yaw = (round(value, 3) for value in (*pose.xyz_m[:2], pose.yaw_rad))
            self.estimates.setdefault(robot, []).append((time_s, x, y, yaw))
            if robot not in self._errors:
                rules = (e for e in self._plan.expectations if hasattr(e.config, "longest_lag_s"))
                own = [rule for rule in rules if rule.robot in (robot, None)]
                name = (
                    "".join(f"{rule.label}: " for rule in own) + "error of the pose estimate, in m"
                )
                self._errors[robot] = Curve(name, [], [], robot, [e.config.within_m for e in own])
            error_m = math.dist((x, y), truths[robot]().xyz_m[:2])
            self._errors[robot].motion += time_s, round(error_m, 3)

    def note_failure(self, time_s: float) -> None:
        self._focus_s = time_s

    def finish(self) -> None:
        self._thin(1)

    def _thin(self, slack: int) -> None:
        self.grids = _thinned(
            self.grids, lambda g: len(g.png), slack * MAX_GRID_BYTES, self._focus_s
        )
        self.plans = _thinned(
            self.plans, lambda plan: len(plan.points), slack * MAX_PLAN_POINTS, self._focus_s
        )


def _thinned(
    items: Sequence[_T], size: Callable[[_T], int], budget: int, focus_s: float
) -> list[_T]:
    """Space each topic's items out until they fit, but keep its last before `focus_s`."""
    needed = {item.topic: item for item in items if item.time_s <= focus_s}
    kept = list(items)
    gap_s = 0.5
    while sum(map(size, kept)) > budget and gap_s < items[-1].time_s:
        gap_s *= 1.5
        firsts = {(item.topic, item.time_s // gap_s): item for item in reversed(items)}
        chosen = {*map(id, firsts.values()), *map(id, needed.values())}
        kept = [item for item in items if id(item) in chosen]
    return kept
