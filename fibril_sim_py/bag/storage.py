"""The seam between the recorder and the two ways of writing a bag."""

import json
from typing import Protocol

from ..messages.channel import Channel

_FOREVER = {"sec": 9223372036, "nsec": 854775807}


def qos_yaml(channel: Channel) -> str:
    """The form of metadata version 8, which every distribution from Humble on parses."""
    profile = {
        "history": 1,
        "depth": channel.depth,
        "reliability": 1 if channel.reliable else 2,
        "durability": 1 if channel.transient_local else 2,
        "deadline": _FOREVER,
        "lifespan": _FOREVER,
        "liveliness": 1,
        "liveliness_lease_duration": _FOREVER,
        "avoid_ros_namespace_conventions": False,
    }
    return json.dumps([profile])


class Storage(Protocol):
    """Made with a folder that does not exist yet, and the custom data. Faults are `OSError`."""

    def add_topic(self, channel: Channel) -> None: ...

    def write(self, topic: str, data: bytes, time_ns: int) -> None: ...

    def flush(self) -> None: ...

    def close(self) -> None: ...

    def abandon(self) -> None:
        """Let go of the file after a fault, and add nothing that would hide where it is cut."""
