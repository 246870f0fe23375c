"""A topic with its type and its quality of service."""

from typing import NamedTuple

DEFAULT_DEPTH = 5000  # DDS repairs a loss within seconds, which at speed is thousands of samples.


class Channel(NamedTuple):
    """A topic, as a publisher, a subscription or a bag needs to know it."""

    topic: str
    type: str
    reliable: bool = True
    transient_local: bool = False
    depth: int | None = None  # None leaves it to us: the default, or less for large messages.


Message = tuple[Channel, bytes]
