"""The one goal that a controller is working on."""

from collections.abc import Callable
from typing import Any

from ...core.data.commands import CancelGoal, GoalState, GoalStatus


class Goals:
    """Each goal that begins is ended once. `details` gives further fields of an end's status."""

    def __init__(
        self, emit: Callable[[object], None], details: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self.running: int | None = None
        self._emit, self._details = emit, details

    def begin(self, goal: int) -> None:
        self.end("canceled", "a new goal took its place")
        self.running = goal
        self._emit(GoalStatus(goal, "accepted"))

    def cancel(self, request: CancelGoal) -> bool:
        """Whether that ended the running goal."""
        if is_meant := self.running is not None and request.cancel in (0, self.running):
            self.end("canceled", "it was asked to stop")
        return is_meant

    def end(self, state: GoalState, reason: str = "", **fields: Any) -> None:
        if self.running is not None:
            self._emit(GoalStatus(self.running, state, reason, **self._details() | fields))
        self.running = None
