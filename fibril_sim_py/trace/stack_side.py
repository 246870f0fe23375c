"""Gives a replay what the recorded stack said, step by step."""

import heapq
from collections.abc import Collection, Iterator

from ..core.data.stack_records import HeardMessage, HeardTopic, StackRecord
from .format import Received
from .reader import Trace


class RecordedStack:
    """Reads the stack's records as a replay reaches them, with the commands on some `topics`."""

    def __init__(self, trace: Trace, topics: Collection[str]) -> None:
        self._heard: set[str] = set()
        self._records = trace.stack_records()
        if topics:
            commands = _commands(trace, topics)
            self._records = heapq.merge(self._records, commands, key=lambda record: record.step)
        self._next = next(self._records, None)

    def take(self, step: int) -> Iterator[StackRecord]:
        """Yield the records that had come when `step` steps were complete."""
        while (record := self._next) and record.step <= step:
            self._next = next(self._records, None)
            if isinstance(record, HeardMessage):
                if record.topic.definition is not None:
                    self._heard.add(record.topic.name)
                elif record.topic.name in self._heard:
                    continue  # The trace has this command twice, since an expectation read it.
            yield record


def _commands(trace: Trace, topics: Collection[str]) -> Iterator[HeardMessage]:
    for record in trace.records():
        if isinstance(record, Received) and (name := "/" + record.topic.lstrip("/")) in topics:
            yield HeardMessage(record.step, HeardTopic(name, record.type), record.data, True)
