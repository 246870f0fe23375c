"""Turns a manifest's events into inputs, and checks each as far as it can before the run."""

from collections.abc import Callable

from msgspec import structs

from ...core.data.contracts import AdmittedInput
from ...core.data.events import (
    ConditionalEvent,
    Event,
    Fault,
    Push,
    ScriptedEvent,
    Spawn,
    Switch,
    as_input,
)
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
    """Give the events that have a time, and those that wait for a condition.

    They are checked against `trial`. The events of a trace need no check, and so no `trial`.
    """
    events = []
    timed = []
    conditional_events = []
    for index, entry in enumerate(entries):
        with document.at("events", index, entry.verb):
            event = event_of(entry)
            events.append(event)
            try:
                item = as_input(event, to_ns(entry.at_s or 0), scripted=True)
            except InputRefusedError as error:
                raise BadInputError(str(error)) from None
        item = structs.replace(item, id=entry.id or "")
        if entry.is_conditional:
            times_ns = item.due_time_ns, to_ns(entry.after_s)
            conditional_events.append(
                ConditionalEvent(index, entry.after, entry.when, *times_ns, item)
            )
        else:
            timed.append(item)
    if trial:
        _ScriptChecker(document, entries, events, trial).run()
    return timed, tuple(conditional_events)


def scripted_events(entries: tuple[EventEntry, ...]) -> tuple[ScriptedEvent, ...]:
    """Summarise each event by its index, label and time, and whether it is optional."""
    return tuple(
        ScriptedEvent(
            index,
            e.id or f"events[{index}] ({e.verb})",
            None if e.is_conditional else to_ns(e.at_s or 0),
            e.after,
            e.optional,
        )
        for index, e in enumerate(entries)
    )


class _ScriptChecker:
    """Goes through the events in time order, and refuses one that cannot happen.

    It tracks which entities are present. A conditional event may come at any time, so an entity
    that such an event spawns or removes counts as both present and absent.
    """

    def __init__(
        self,
        document: Document,
        entries: tuple[EventEntry, ...],
        events: list[Event],
        trial: Session,
    ) -> None:
        self._document = document
        self._entries = entries
        self._events = events
        self._event_runner = trial.event_runner
        self._present = set(self._event_runner.entities.names())
        self._spawned = {e.id: e.thing for e in events if isinstance(e, Spawn) and e.thing}
        self._known = {*self._event_runner.entities.planned, *self._spawned}
        self._uncertain = {
            entry.keys.id if entry.spawn else entry.keys.entity
            for entry in entries
            if entry.is_conditional and (entry.spawn or entry.remove)
        }
        self._compiled_mjcf: set[object] = set()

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
        if isinstance(event, Switch):
            self._event_runner.switchboard.check_names(event)
            return
        is_spawn = isinstance(event, Spawn)
        name = event.id if isinstance(event, Spawn) else event.entity
        if name not in self._known:
            message = unknown("entity", name, self._known)
            if is_spawn:
                message = message.removesuffix("?") + "; a new one needs a shape or a path"
            raise BadInputError(message)
        is_present = name in self._present
        is_impossible = is_present if is_spawn else not is_present
        if is_impossible and not entry.is_conditional and name not in self._uncertain:
            state = "there already" if is_spawn else "absent"
            raise BadInputError(f'at {format_s(to_ns(entry.at_s or 0))}, "{name}" is {state}')
        if not entry.is_conditional and (is_spawn or entry.remove):
            self._present ^= {name}
        if isinstance(event, Spawn) and event.thing and not entry.is_conditional:
            self._spawned[name] = event.thing
        if isinstance(event, Push):
            thing = self._spawned.get(name)
            if thing and thing.solid and not thing.floats:
                raise BadInputError(f'"{name}" is fixed, so a push does nothing; give it mass_kg')
            if not thing and self._event_runner.entities.is_there(name):
                self._event_runner.check_push(event)
        if (
            isinstance(event, Spawn)
            and event.thing
            and event.thing.mjcf not in {"", *self._compiled_mjcf}
        ):
            self._compiled_mjcf.add(event.thing.mjcf)
            layout = SceneChanges(spawned=(("on trial", event.thing, Transform()),))
            self._event_runner.entities.recompiler.model_for(layout, {})
