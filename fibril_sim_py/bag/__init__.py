"""rosbag2: recording with provenance, and bags as a source of inputs."""

from typing import TYPE_CHECKING

from .._lazy import exports

if TYPE_CHECKING:
    from .inputs import enqueue_rosbag2_external_inputs
    from .reader import read_rosbag2_run_provenance
    from .recorder import Rosbag2Recorder

__all__ = [
    "Rosbag2Recorder",
    "enqueue_rosbag2_external_inputs",
    "read_rosbag2_run_provenance",
]

__getattr__ = exports(
    __name__,
    {
        ".inputs": "enqueue_rosbag2_external_inputs",
        ".reader": "read_rosbag2_run_provenance",
        ".recorder": "Rosbag2Recorder",
    },
)
