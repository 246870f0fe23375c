"""Keeps track of which of a manifest's events have happened."""

from collections.abc import Collection, Iterator, Sequence

from ...errors import counted
from ..data.events import ScriptedEvent
from ..data.time import format_s

_MAX_NAMED = 5


class EventTracker:
    """Tracks which of a manifest's events are still to happen. Its times are EpisodeTimes.

    An event counts as having happened once any episode has made the step that it is due in.
    """

    def __init__(self, events: Sequence[ScriptedEvent], timestep_ns: int) -> None:
        self._remaining = list(events)  # The events that no earlier episode reached.
        self._timestep_ns = timestep_ns
        self._triggered_ns: dict[int, int] = {}  # Due times of conditional events, by index.
        self._last_timed_ns = max((e.at_ns for e in events if e.at_ns is not None), default=None)

    def note_trigger(self, index: int, due_ns: int) -> None:
        """Record that an event's condition has come true, and when the event is due."""
        self._triggered_ns[index] = due_ns

    def end_episode(self, time_ns: int) -> None:
        self._remaining = list(self._pending(time_ns))
        self._triggered_ns.clear()

    def is_over(self, time_ns: int) -> bool:
        """Tell whether all events have happened, except optional ones that were not triggered."""
        if self._last_timed_ns is not None and not self._has_passed(self._last_timed_ns, time_ns):
            return False
        return all(e.is_optional and self._due_ns(e) is None for e in self._pending(time_ns))

    def never_happened(self, time_ns: int, met: Collection[str]) -> list[str]:
        """Give a reason for each event that is not optional and has not happened.

        One that comes after a goal which is not `met` is left out, since that goal is the reason.
        """
        due = (e for e in self._pending(time_ns) if e.after is None or e.after in met)
        missing = [event for event in due if not event.is_optional]
        reasons = [self._reason(event, time_ns) for event in missing[:_MAX_NAMED]]
        if others := missing[_MAX_NAMED:]:
            reasons.append(f"nor did {counted(len(others), 'other event')}")
        return reasons

    def _pending(self, time_ns: int) -> Iterator[ScriptedEvent]:
        return (e for e in self._remaining if not self._has_passed(self._due_ns(e), time_ns))

    def _due_ns(self, event: ScriptedEvent) -> int | None:
        return self._triggered_ns.get(event.index, event.at_ns)

    def _has_passed(self, due_ns: int | None, time_ns: int) -> bool:
        return due_ns is not None and due_ns <= time_ns - self._timestep_ns

    def _reason(self, event: ScriptedEvent, time_ns: int) -> str:
        why = "its condition never came true"
        if (due_ns := self._due_ns(event)) is not None:
            why = f"it is due at {format_s(due_ns)}, and its episode ended at {format_s(time_ns)}"
        return f"{event.label} never happened: {why}"
