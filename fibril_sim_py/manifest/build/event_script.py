"""A manifest's events as inputs, each checked as far as can be before it happens."""

from collections.abc import Callable

from ...core.data.contracts import AdmittedInput
from ...core.data.events import ConditionalEvent, Event, Fault, Push, ScriptedEvent, Spawn, as_input
from ...core.data.time import format_s, to_ns
from ...core.math.rotations import Transform
from ...core.physics.entities import SceneChanges
from ...core.session import Session
from ...errors import BadInputError, InputRefusedError, unknown
from ...files.yaml_document import Document
from ..parse.scenario_schema import EventEntry, EventKeys


def script_of(
    document: Document,
    entries: tuple[EventEntry, ...],
    event_of: Callable[[EventKeys], Event],
    trial: Session | None,
) -> tuple[list[AdmittedInput], tuple[ConditionalEvent, ...]]:
    """The events that have a time, and those that wait. A trace's need no `trial`."""
    events, timed, conditional_events = [], [], []
    for index, entry in enumerate(entries):
        with document.at("events", index, entry.verb):
            events.append(event := event_of(entry))
            try:
                item = as_input(event, to_ns(entry.at_s or 0), scripted=True)
            except InputRefusedError as error:
                raise BadInputError(str(error)) from None
        if entry.when:
            conditional_events.append(
                ConditionalEvent(index, entry.when, item.due_time_ns, to_ns(entry.after_s), item)
            )
        else:
            timed.append(item)
    if trial:
        _ScriptChecker(document, entries, events, trial).run()
    return timed, tuple(conditional_events)


def scripted_events(entries: tuple[EventEntry, ...]) -> tuple[ScriptedEvent, ...]:
    return tuple(
        ScriptedEvent(index, e.verb, None if e.when else to_ns(e.at_s or 0), e.optional)
        for index, e in enumerate(entries)
    )


class _ScriptChecker:
    """Follows which entities are there. An event that waits may come at any time, so what such an
    event names counts as both there and absent."""

    def __init__(
        self,
        document: Document,
        entries: tuple[EventEntry, ...],
        events: list[Event],
        trial: Session,
    ) -> None:
        self._document, self._entries, self._events = document, entries, events
        self._event_runner = trial.event_runner
        self._there = set(self._event_runner.entities.names())
        self._spawned = {e.id: e.thing for e in events if isinstance(e, Spawn) and e.thing}
        self._known = {*self._event_runner.entities.planned, *self._spawned}
        self._uncertain = {
            entry.keys.id if entry.spawn else entry.keys.entity
            for entry in entries
            if entry.when and (entry.spawn or entry.remove)
        }
        self._tried: set[object] = set()

    def run(self) -> None:
        for index, entry in sorted(enumerate(self._entries), key=lambda pair: pair[1].at_s or 0):
            if entry.when and entry.when.entity not in self._known:
                cause = unknown("entity", entry.when.entity, self._known)
                raise self._document.error(("events", index, "when", "entity"), cause)
            try:
                self._check(entry, self._events[index])
            except (InputRefusedError, BadInputError) as error:
                raise self._document.error(("events", index, entry.verb), str(error)) from None

    def _check(self, entry: EventEntry, event: Event) -> None:
        if isinstance(event, Fault):
            self._event_runner.faults.check(event)
            return
        name, is_spawn = (event.id, True) if isinstance(event, Spawn) else (event.entity, False)
        if name not in self._known:
            hint = "; a new one needs a shape or a path" if is_spawn else ""
            raise BadInputError(
                unknown("entity", name, self._known).removesuffix("?" if hint else "") + hint
            )
        if not entry.when and name not in self._uncertain and (name in self._there) == is_spawn:
            state = "there already" if is_spawn else "absent"
            raise BadInputError(f'at {format_s(to_ns(entry.at_s or 0))}, "{name}" is {state}')
        if not entry.when and (is_spawn or entry.remove):
            self._there ^= {name}
        if isinstance(event, Spawn) and event.thing and not entry.when:
            self._spawned[name] = event.thing
        if isinstance(event, Push):
            thing = self._spawned.get(name)
            if thing and thing.solid and not thing.floats:
                raise BadInputError(f'"{name}" is fixed, so a push does nothing; give it mass_kg')
            if not thing and self._event_runner.entities.is_there(name):
                self._event_runner.check_push(event)
        if isinstance(event, Spawn) and event.thing and event.thing.mjcf not in {"", *self._tried}:
            self._tried.add(event.thing.mjcf)
            layout = SceneChanges(spawned=(("on trial", event.thing, Transform()),))
            self._event_runner.entities.recompiler.model_for(layout, {})
