"""Judges the answer to a call or a goal, and puts the stack's own reason into words."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...messages.interfaces import as_plain_data, leaves, sibling_classes
from .requests import Request

_MAX_SHOWN = 300
_VERBS = {
    None: "answered",
    "succeeded": "succeeded",
    "aborted": "aborted the goal",
    "canceled": "canceled the goal",
    "rejected": "rejected the goal",
}


class Ending(NamedTuple):
    """Says how a step has ended, as a `MissionEvent` does."""

    has_succeeded: bool
    text: str
    cause: str = ""
    fields: dict[str, Any] = {}


def judge_answer(request: Request, answer: Any, status: str | None) -> Ending:
    """Judge a response, or an action's result with its `status`. A rejected goal has no result."""
    fields = as_plain_data(answer) if answer is not None else {}
    values = dict(leaves(fields))
    text = f"{request.name} {_VERBS[status]}"
    if said := ", ".join(_field(request, *pair) for pair in values.items() if pair[1]):
        text += f", with {said[:_MAX_SHOWN]}"
    wanted_status = request.entry.expected_status
    if status not in (None, wanted_status):
        if wanted_status != "succeeded":
            text += f", but its result must be {wanted_status}"
        return Ending(False, text, f"{status} {values.get('error_code', '')}".strip(), fields)
    expected = dict(leaves(request.expected))
    if wanted_status == "succeeded":
        expected = dict(_signs_of_success(values)) | expected
    for path, wanted in expected.items():
        if not _matches(values.get(path), wanted):
            found = f"{_shown(values.get(path))}, and not {_shown(wanted)}"
            return Ending(False, f"{text}; but {path} is {found}", path, fields)
    return Ending(True, text, fields=fields)


def _signs_of_success(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the fields by which common answers say that they have failed, with the good values."""
    for path, value in values.items():
        if path in ("success", "result.successful") and isinstance(value, bool):
            yield path, True
        elif path == "missed_waypoints":
            yield path, []
        elif (
            path == "results" and value and isinstance(value[0], dict) and "successful" in value[0]
        ):
            yield path, [{"successful": True}] * len(value)


def _matches(value: Any, wanted: Any) -> bool:
    """Tell whether a value is as wanted, in the given fields and to a float32's digits."""
    if isinstance(wanted, dict):
        return all(_matches(value[name], item) for name, item in wanted.items())
    if isinstance(wanted, list):
        is_as_long = isinstance(value, list) and len(value) == len(wanted)
        return is_as_long and all(map(_matches, value, wanted))
    if isinstance(value, float):
        return math.isclose(value, wanted, rel_tol=1e-7)
    return bool(value == wanted)


def _shown(value: Any) -> str:
    text = f'"{value}"' if isinstance(value, str) else str(value).lower()
    return text[:_MAX_SHOWN]


def _field(request: Request, path: str, value: Any) -> str:
    """Show a field. An error code gets the name of its constant."""
    if path == "error_code" and not request.entry.call:
        # Nav2's navigator passes on the codes of the actions that it has called.
        for action in (request.interface, *sibling_classes(request.interface)):
            constants = (name for name in dir(action.Result) if name.isupper())
            if name := next((n for n in constants if getattr(action.Result, n) == value), None):
                return f"{path} {value} ({action.__name__}.{name})"
    return f"{path} {_shown(value)}"
