"""Tracks the one goal that a controller is working on."""

from collections.abc import Callable
from typing import Any

from ...core.data.commands import CancelGoal, GoalState, GoalStatus


class Goals:
    """Reports the start and the end of each goal. Every goal that begins is ended exactly once.

    `details` gives further fields for the status that reports an end.
    """

    def __init__(
        self, emit: Callable[[object], None], details: Callable[[], dict[str, Any]] = dict
    ) -> None:
        self.running: int | None = None
        self._emit = emit
        self._details = details

    def begin(self, goal: int) -> None:
        """Accept a goal, and cancel the one that is running."""
        self.end("canceled", "a new goal took its place")
        self.running = goal
        self._emit(GoalStatus(goal, "accepted"))

    def cancel(self, request: CancelGoal) -> bool:
        """Cancel the running goal if the request applies to it, and tell whether it did."""
        applies = self.running is not None and request.cancel in (0, self.running)
        if applies:
            self.end("canceled", "it was asked to stop")
        return applies

    def refuse(self, payload: object) -> None:
        """Reject a goal that an inactive controller has been sent."""
        if (goal := getattr(payload, "goal", None)) is not None:
            self._emit(GoalStatus(goal, "rejected", "the controller is not active"))

    def stop(self) -> None:
        self.end("aborted", "the controller was deactivated")

    def end(self, state: GoalState, reason: str = "", **fields: Any) -> None:
        """Report the end of the running goal, if there is one."""
        if self.running is not None:
            self._emit(GoalStatus(self.running, state, reason, **self._details() | fields))
        self.running = None
