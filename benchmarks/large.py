"""A sensor with large samples, in the live node, beside a subscriber that has stalled."""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

from msgspec import Struct

from fibril_sim_py import Device, DeviceOutputContract, PeriodicConfig
from fibril_sim_py.ros import OutputBridge

from .harness import ROOT, Figures, memory_mib, node_command, started

_SUBSCRIBER = """
import rclpy
from std_msgs.msg import String
rclpy.init()
node = rclpy.create_node("stalled")
node.create_subscription(String, "blob", lambda _: print("got one", flush=True), 1, raw=True)
rclpy.spin(node)
"""


class Blob(Struct, frozen=True):
    data: bytes


class BlobConfig(PeriodicConfig, frozen=True, kw_only=True):
    size: int


class BlobSensor(Device):
    config_type = BlobConfig
    outputs = (DeviceOutputContract("bench/blob/v1", Blob),)

    def __init__(self, config: BlobConfig, context: Any) -> None:
        self._size = config.size

    def measure(self, world: Any) -> Blob:
        return Blob(b"x" * self._size)


class BlobBridge(OutputBridge):
    contract = BlobSensor.outputs[0]
    message_type, default_topic = "std_msgs/msg/String", "blob"

    def convert(self, sample: Blob, output: Any) -> bytes:
        return b"\0\1\0\0" + (len(sample.data) + 1).to_bytes(4, "little") + sample.data + b"\0"


def stalled(folder: str, size: int, seconds: float) -> Figures:
    """The node's peak memory after `seconds`, at 30 Hz and at full speed."""
    from rosgraph_msgs.msg import Clock

    from fibril_sim_py.ros.env.context import private_node

    from .live import Subscriber

    (info := Path(folder, "bench-1.0.dist-info")).mkdir(exist_ok=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: bench\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        f"[fibril_sim_py.devices]\nbench/blob = {__name__}:BlobSensor\n"
        f"[fibril_sim_py.bridges]\nbench/blob = {__name__}:BlobBridge\n"
    )
    sensor = {"id": "b", "type": "bench/blob", "config": {"rate_hz": 30, "size": size}}
    (manifest := Path(folder, "blob.yaml")).write_text(
        json.dumps({"version": 1, "devices": [sensor]})
    )
    command = node_command(manifest_path=manifest, realtime_factor=".inf")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([folder, str(ROOT)])}
    with (
        private_node("watcher", []) as node,
        started([sys.executable, "-c", _SUBSCRIBER]) as peer,
        started(command, env=environment) as simulation,
    ):
        assert peer.stdout
        watcher, times_s = Subscriber(node), []
        node.create_subscription(Clock, "clock", lambda tick: times_s.append(tick.clock.sec), 1)
        peer.stdout.readline()
        peer.send_signal(signal.SIGSTOP)
        assert watcher.until(lambda: times_s and times_s[-1] >= times_s[0] + seconds, 300)
        figures = {"mib": memory_mib(simulation.pid)}
        peer.kill()
        return figures
