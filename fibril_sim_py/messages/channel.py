"""Describes a topic by its name, its type and its quality of service."""

from typing import NamedTuple

DEFAULT_DEPTH = 5000  # DDS repairs a loss within seconds, which at speed is thousands of samples.


class Channel(NamedTuple):
    """Holds what a publisher, a subscription or a bag needs to know about a topic."""

    topic: str
    type: str
    reliable: bool = True
    transient_local: bool = False
    depth: int | None = None  # None means `DEFAULT_DEPTH`, or less for large messages.


Message = tuple[Channel, bytes]
