"""Writes a rosbag2 folder with no ROS: one MCAP file, and its metadata at the end."""

import json
import os
from typing import Any

from mcap.writer import CompressionType, Writer

from .._version import VERSION
from ..files.writing import Draft, write_files
from ..messages.channel import Channel

METADATA_VERSION = 8
_FOREVER = {"sec": 9223372036, "nsec": 854775807}


def qos_yaml(channel: Channel) -> str:
    """Give a channel's QoS in the form of metadata version 8.

    Every distribution from Humble on parses that form.
    """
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


def _yaml(data: Any) -> str:
    """Write data as JSON, which is valid YAML.

    JSON's quotes keep every string a string in any parser.
    """
    return json.dumps(data, indent=2, ensure_ascii=False) + "\n"


class BagWriter:
    """Writes the bag called `name` in a draft. Its methods raise `OSError`."""

    def __init__(self, draft: Draft, name: str, custom_data: dict[str, str]) -> None:
        draft.path.mkdir()
        self._draft = draft
        self._file_name = f"{name}_0.mcap"
        self._custom_data = custom_data
        self._file = (draft.path / self._file_name).open("xb")
        self._mcap = Writer(self._file, compression=CompressionType.NONE)
        self._topics: dict[str, dict[str, Any]] = {}
        self._channels: dict[str, int] = {}
        self._schemas: dict[str, int] = {}
        self._first_ns: int | None = None
        self._last_ns = 0
        self._mcap.start("ros2", f"fibril_sim_py {VERSION}")
        self._add_metadata()

    def add_topic(self, channel: Channel, text: str, type_hash: str) -> None:
        if channel.type not in self._schemas:
            self._schemas[channel.type] = self._mcap.register_schema(
                channel.type, "ros2msg", text.encode()
            )
        extra = {"offered_qos_profiles": qos_yaml(channel), "topic_type_hash": type_hash}
        self._channels[channel.topic] = self._mcap.register_channel(
            channel.topic, "cdr", self._schemas[channel.type], extra
        )
        description = {
            "name": channel.topic,
            "type": channel.type,
            "serialization_format": "cdr",
            "offered_qos_profiles": extra["offered_qos_profiles"],
            "type_description_hash": type_hash,
        }
        self._topics[channel.topic] = {"topic_metadata": description, "message_count": 0}

    def write(self, topic: str, data: bytes, time_ns: int) -> None:
        self._mcap.add_message(self._channels[topic], time_ns, data, time_ns)
        self._topics[topic]["message_count"] += 1
        if self._first_ns is None or time_ns < self._first_ns:
            self._first_ns = time_ns
        self._last_ns = max(self._last_ns, time_ns)
        if not self._draft.is_published and self._last_ns > self._first_ns:
            # Only a bag that spans some time, and can be read, takes the place of an earlier one.
            self.flush()
            self._draft.publish()

    def flush(self) -> None:
        self._mcap.flush()

    def close(self) -> None:
        with self._file:
            self._mcap.flush()
            self._add_metadata()
            self._mcap.finish()
        # Written last and whole: metadata that disagrees with the storage misleads other readers.
        metadata = _yaml({"rosbag2_bagfile_information": self._metadata()})
        write_files({self._draft.path / "metadata.yaml": metadata.encode()})
        self._draft.publish()

    def abandon(self) -> None:
        """Close the file after a fault, and add nothing that would hide where it is cut."""
        self._file.close()

    def _add_metadata(self) -> None:
        self._mcap.add_metadata("rosbag2", {"serialized_metadata": _yaml(self._metadata())})

    def _metadata(self) -> dict[str, Any]:
        first_ns = self._first_ns or 0
        extent = {
            "starting_time": {"nanoseconds_since_epoch": first_ns},
            "duration": {"nanoseconds": self._last_ns - first_ns},
            "message_count": sum(topic["message_count"] for topic in self._topics.values()),
        }
        return {
            "version": METADATA_VERSION,
            "storage_identifier": "mcap",
            **extent,
            "topics_with_message_count": list(self._topics.values()),
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._file_name],
            "files": [{"path": self._file_name, **extent}],
            "custom_data": self._custom_data,
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }
