"""Collects what the stack says between two steps, for the expectations that read it."""

import functools
import threading
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from typing import Any

from ...errors import unknown
from ..data.cdr_reader import decode
from ..data.config import StackSettings
from ..data.stack_records import (
    ROSOUT,
    TF_TYPE,
    Discovery,
    HeardMessage,
    HeardTopic,
    Log,
    MissionEvent,
    StackRecord,
    Thinned,
)

MAX_WAITING_RECORDS = 65_536
MAX_WAITING_BYTES = 1 << 30
MAX_STATIC_TF_MESSAGES = 10_000
NO_STACK = "no stack was there to listen to"


class TopicMessage:
    """Holds one message of a topic. `value` has its fields, as the ROS class has them."""

    def __init__(self, topic: HeardTopic, data: bytes) -> None:
        self.topic = topic.name
        self.type = topic.type
        self._definition = topic.definition
        self._data = data

    @functools.cached_property
    def value(self) -> Any:
        return decode(self._data, self.type, self._definition)


class StackView:
    """Gives the `messages`, `logs` and `mission_events` that came before the present step.

    Any thread may put records, and the stepping thread calls `advance`. Only the messages of
    `topics` are kept.
    """

    def __init__(self, settings: StackSettings, topics: Collection[str]) -> None:
        self.settings = settings
        self.messages: Sequence[TopicMessage] = ()
        self.logs: Sequence[Log] = ()
        self.mission_events: Sequence[MissionEvent] = ()
        self.is_present = False
        self.published: set[str] = set()  # These topics have had a publisher.
        self.sent: set[str] = set()  # These have had a message.
        self.incomplete: dict[str, str] = {}  # These have lost messages, each for its reason.
        self._topics = frozenset(topics)
        self._unheard: dict[str, str] = {}
        self._latched: dict[str, deque[TopicMessage]] = defaultdict(deque)
        self._waiting: list[StackRecord] = []
        self._waiting_bytes = 0
        self._lock = threading.Lock()

    def put(self, record: StackRecord) -> None:
        if isinstance(record, HeardMessage):
            if record.topic.name in self._topics:
                self._put_if_room(record, record.topic.name, len(record.data))
        elif isinstance(record, Log):
            self._put_if_room(record, ROSOUT, len(record.message))
        else:
            with self._lock:
                self._waiting.append(record)

    def advance(self) -> None:
        """Take what has been put since the last call."""
        if not self._waiting:
            self.messages = self.logs = self.mission_events = ()
            return
        with self._lock:
            records = self._waiting
            self._waiting = []
            self._waiting_bytes = 0
        self.is_present = True
        self.messages = [self._message(r) for r in records if isinstance(r, HeardMessage)]
        self.logs = [record for record in records if isinstance(record, Log)]
        self.mission_events = [record for record in records if isinstance(record, MissionEvent)]
        for record in records:
            if isinstance(record, Discovery):
                self.published.update(record.heard, record.unheard)
                self._unheard |= record.unheard
            elif isinstance(record, Thinned):
                self.incomplete[record.topic] = f"the trace holds only a part of {record.topic}"

    def latched(self, topics: Collection[str]) -> list[TopicMessage]:
        """Give the earlier messages that a new subscriber to these topics would get."""
        kept = (message for topic in topics for message in self._latched.get(topic, ()))
        return [message for message in kept if message not in self.messages]

    def why_silent(self, topic: str) -> str:
        """Say why no message has come on a topic."""
        if not self.is_present:
            return NO_STACK
        if topic not in self.published:
            return unknown("topic", topic, self.published)
        return self._unheard.get(topic) or f"no message came on {topic}"

    def _put_if_room(self, record: StackRecord, topic: str, size: int) -> None:
        with self._lock:
            if len(self._waiting) < MAX_WAITING_RECORDS and self._waiting_bytes < MAX_WAITING_BYTES:
                self._waiting.append(record)
                self._waiting_bytes += size
            else:
                self.incomplete[topic] = f"too much came on {topic} between two steps"

    def _message(self, record: HeardMessage) -> TopicMessage:
        topic = record.topic
        message = TopicMessage(topic, record.data)
        self.sent.add(topic.name)
        self.published.add(topic.name)
        if topic.latched:
            kept = self._latched[topic.name]
            kept.append(message)
            if len(kept) > (MAX_STATIC_TF_MESSAGES if topic.type == TF_TYPE else 1):
                kept.popleft()
        return message
