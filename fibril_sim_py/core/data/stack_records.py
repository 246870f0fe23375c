"""Defines the records of what a stack says. Each came after `step` steps were complete.

None of them changes the physics, so no digest covers them. Expectations read them, in a run and in
its replay alike.
"""

from typing import Any, Literal

from msgspec import Struct

ROSOUT = "/rosout"
TF_TYPE = "tf2_msgs/msg/TFMessage"


class Log(Struct, frozen=True):
    """Records a line that a node logged or printed."""

    step: int
    level: str
    name: str
    message: str


class HeardTopic(Struct, frozen=True):
    """Describes a topic that a run listens to. A standard type needs no `definition`.

    A topic that is `latched` keeps its last message for a reader that comes later.
    """

    name: str
    type: str
    definition: str | None = None
    type_hash: str = ""
    latched: bool = False


class HeardMessage(Struct, frozen=True):
    """Records a message as CDR. One that `is_ours` was sent by the simulator itself."""

    step: int
    topic: HeardTopic
    data: bytes
    is_ours: bool = False


class Discovery(Struct, frozen=True):
    """Records topics that have got their first publisher.

    `unheard` has the reason for each that is not listened to.
    """

    step: int
    heard: tuple[str, ...] = ()
    unheard: dict[str, str] = {}


class Thinned(Struct, frozen=True):
    """Records that a trace lacks messages of a topic, and how many so far."""

    step: int
    topic: str
    count: int


class MissionEvent(Struct, frozen=True):
    """Records how the mission's step at `index` gets on.

    `text` says what it waits for, or how it has ended. `cause` is the same for steps that fail in
    the same way. `fields` are those of what was sent, or of the answer.
    """

    step: int
    index: int
    state: Literal["waiting", "began", "succeeded", "failed"]
    text: str = ""
    cause: str = ""
    fields: dict[str, Any] = {}


StackRecord = Log | HeardMessage | Discovery | Thinned | MissionEvent
