"""Feeds a bag's messages to devices as inputs. They go through the mailbox, like any others."""

import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from ..core.data.contracts import ExternalInput, ExternalInputContract, schema_of
from ..core.instance import SimulationBase, session_of
from ..core.session import Session
from ..errors import BadInputError, InputRefusedError
from ..messages.definitions import decoder, type_name
from .files import BagMessage
from .reader import Bag


class Route(NamedTuple):
    """Says which device gets the messages of one topic, and how they are converted."""

    device: str
    schema: str
    message_types: tuple[str, ...]
    convert: Callable[[Any], object]


def feed_bag(
    bag: Bag,
    routes: Mapping[str, Route],
    session: Session,
    on_read: Callable[[BagMessage, int], None] | None = None,
) -> None:
    """Enqueue the bag's messages on the topics of `routes` as inputs of the session.

    The first of these messages is due now, and the others keep their distance in time from it.
    `on_read` gets each message that is read, with the time at which it is due.
    """
    messages = bag.messages(routes)
    first = next(messages, None)
    if first is None:
        held = [f"{topic} ({kind}, {count})" for topic, (kind, count) in bag.contents().items()]
        # The second type of a topic is recorded as TOPIC/as_TYPE, which need not be named.
        wanted = [topic for topic in routes if topic.rpartition("/as_")[0] not in routes]
        raise BadInputError(
            f"{bag.path} has no message on {' or '.join(wanted) or 'any command topic'}. "
            f"Its topics (type, messages): {', '.join(held) or 'none'}. "
            "To use one of them, give its name as the topic of a command bridge"
        )
    offset_ns = session.time_ns - first.time_ns
    decoders: dict[str, Callable[[bytes], Any]] = {}

    def inputs() -> Iterator[ExternalInput]:
        for message in itertools.chain([first], messages):
            route = routes[message.topic]
            due_ns = message.time_ns + offset_ns
            if message.type not in route.message_types:
                raise BadInputError(
                    f"{bag.path}: {message.topic} holds {message.type}, "
                    f"not {' or '.join(route.message_types)}"
                )
            if message.type not in decoders:
                decoders[message.type] = decoder(message.type)
            try:
                decoded = decoders[message.type](message.data)
            except Exception as error:  # rclpy and rosbags each have errors of their own.
                raise BadInputError(
                    f"{bag.path}: a message on {message.topic} is damaged: {error}"
                ) from None
            if on_read:
                on_read(message, due_ns)
            try:
                yield ExternalInput(route.device, route.schema, route.convert(decoded), due_ns)
            except InputRefusedError as error:
                session.validator.count_refusal(f"{message.topic}: {error}")

    session.validator.enqueue_stream(inputs())


def enqueue_rosbag2_external_inputs(
    path: str | os.PathLike[str],
    message_type: str | type,
    topic: str,
    target: SimulationBase,
    device: str,
    schema: str | ExternalInputContract[Any],
    convert: Callable[[Any], object],
) -> None:
    """Feed one topic of a bag to a device of an instance or a runtime, starting now.

    The bag is read as the simulation advances. One with no such message is a `BadInputError`.
    """
    session = session_of(target)
    session.validator.check_route(device, schema)
    route = Route(device, schema_of(schema), (type_name(message_type),), convert)
    feed_bag(Bag(path), {"/" + topic.lstrip("/"): route}, session)
