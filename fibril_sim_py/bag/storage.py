"""The seam between the recorder and the two ways of writing a bag."""

import json
from typing import NamedTuple, Protocol

_FOREVER = {"sec": 9223372036, "nsec": 854775807}


class Channel(NamedTuple):
    """A topic, as a publisher, a subscription or a bag needs to know it."""

    topic: str
    type: str
    reliable: bool = True
    transient_local: bool = False
    depth: int = 5000  # DDS repairs a loss within seconds, which at speed is thousands of samples.

    def qos_yaml(self) -> str:
        """The form of metadata version 8, which every distribution from Humble on parses."""
        profile = {
            "history": 1,
            "depth": self.depth,
            "reliability": 1 if self.reliable else 2,
            "durability": 1 if self.transient_local else 2,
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
