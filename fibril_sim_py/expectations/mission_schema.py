"""Defines the keys of a step of a manifest's `mission`."""

from typing import Any, Literal, get_args

from msgspec import structs

from ..core.data.config import Config, Duration, Id, Name, Point, Positive, RosName
from .topic import TopicCondition

Status = Literal["succeeded", "aborted", "canceled", "rejected"]
STATUSES = get_args(Status)
_VERBS = ("navigate_to", "action", "call", "publish", "wait_for", "wait_s")
_FIELDS_KEYS = {"action": "goal", "call": "request", "publish": "message"}


class NavigateTo(Config, frozen=True, kw_only=True):
    """Gives Nav2 a goal on its map, and says how near to it the robot must truly end.

    With no yaw, Nav2 is given 0, and the heading is not checked.
    """

    xyz_m: Point
    yaw_rad: float | None = None
    within_m: Positive = 0.5
    within_rad: Positive = 0.5
    frame: Name | None = None


class MissionEntry(Config, frozen=True, kw_only=True):
    """Describes one step. `within_s` counts from when its server or subscriber is ready."""

    id: Id | None = None
    robot: Id | None = None
    navigate_to: NavigateTo | None = None
    action: RosName | None = None
    call: RosName | None = None
    publish: RosName | None = None
    wait_for: TopicCondition | None = None
    wait_s: Duration | None = None
    type: Name | None = None
    goal: dict[str, Any] = {}
    request: dict[str, Any] = {}
    message: dict[str, Any] = {}
    result: Status | dict[str, Any] | None = None
    within_s: Duration | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, verb) is not None for verb in _VERBS) != 1:
            raise ValueError(f"a step has exactly one of {', '.join(_VERBS)}")
        verb = self.verb
        if (self.type is None) == (verb in _FIELDS_KEYS):
            raise ValueError("type goes together with action, call and publish")
        for other, key in _FIELDS_KEYS.items():
            if getattr(self, key) and verb != other:
                raise ValueError(f"{key} goes together with {other}")
        is_action = verb in ("navigate_to", "action")
        if self.result and not (is_action or (self.call and isinstance(self.result, dict))):
            raise ValueError("result is for an action, or as a mapping of fields for a call")
        if self.wait_s and self.within_s:
            raise ValueError("wait_s needs no within_s")

    @property
    def verb(self) -> str:
        return next(verb for verb in _VERBS if getattr(self, verb) is not None)

    @property
    def fields_key(self) -> str:
        """Give the key that holds what the step sends."""
        return _FIELDS_KEYS.get(self.verb, self.verb)

    @property
    def is_sent(self) -> bool:
        """Tell whether the step sends something to the stack, and does not only wait."""
        return not (self.wait_for or self.wait_s)

    def label(self, index: int) -> str:
        """Give the name that the step has in every output."""
        return self.id or f"mission[{index}] ({self.verb})"

    def does_as(self, other: "MissionEntry") -> bool:
        """Tell whether two steps ask the same of the stack, whatever their ids and tolerances."""

        def asked(step: MissionEntry) -> object:
            goal = step.navigate_to and (step.navigate_to.xyz_m, step.navigate_to.yaw_rad)
            ignored = ("id", "within_s", "navigate_to")
            return goal, [v for key, v in structs.asdict(step).items() if key not in ignored]

        return asked(self) == asked(other)

    @property
    def expected_status(self) -> str:
        """Give the status in which an action must end."""
        if isinstance(self.result, dict):  # A number there is a field of the result itself.
            status = self.result.get("status")
            return status if isinstance(status, str) else "succeeded"
        return self.result or "succeeded"
