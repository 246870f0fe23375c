"""Queues are bounded in bytes, as well as in items."""

import math

import pytest
from msgspec import Struct

from fibril_sim_py import (
    Device,
    DeviceOutputContract,
    ExternalInputContract,
    InputRefusedError,
    PeriodicConfig,
    SimulationError,
    SimulationRuntime,
    load_plan,
)
from fibril_sim_py.core import session, transport
from fibril_sim_py.core.step import mailbox
from fibril_sim_py.messages.cdr import Cdr
from fibril_sim_py.messages.channel import Channel
from fibril_sim_py.runtime.frame_queue import MAX_BYTES

from support import advance, device, installed, instance_of, wait_until

SIZE = 2_000_000


class Blob(Struct, frozen=True):
    data: bytes


class Camera(Device):
    config_type = PeriodicConfig
    inputs = (ExternalInputContract("test/blob/v1", Blob),)
    outputs = (DeviceOutputContract("test/blob/v1", Blob),)

    def measure(self, world):
        return Blob(world.time_ns.to_bytes(SIZE, "little"))


@pytest.fixture
def camera(manifest):
    with installed(camera=Camera):
        yield lambda **keys: manifest(device("c", "test/camera", rate_hz=100, **keys))


def test_the_frame_queue_holds_the_host_and_drops_nothing(camera):
    with SimulationRuntime(load_plan(camera()), realtime_factor=math.inf, duration_s=1) as runtime:
        runtime.start()
        wait_until(lambda: runtime._thread.status().queue_stalls > 1)
        times = []
        while not runtime.finished:
            outputs = [output for frame in runtime.take_frames(1) for output in frame.outputs]
            assert len(outputs) * SIZE <= MAX_BYTES + SIZE
            times += [int.from_bytes(output.sample.data[:8], "little") for output in outputs]
    assert times == list(range(10**7, 10**9 + 1, 10**7))


def test_the_other_queues_say_when_they_are_full(camera, monkeypatch):
    monkeypatch.setattr(session, "MAX_UNDRAINED_BYTES", 5 * SIZE)
    monkeypatch.setattr(transport, "MAX_BYTES_IN_FLIGHT", 5 * SIZE)
    monkeypatch.setattr(mailbox, "MAX_PENDING_BYTES", SIZE)
    instance = instance_of(camera(transport={"delay_s": 0.02}))
    for _ in range(5):
        for _ in range(3):
            instance.enqueue("c", Blob(bytes(SIZE // 4)))
        with pytest.raises(InputRefusedError, match="the mailbox is full"):
            instance.enqueue("c", Blob(bytes(SIZE // 4)))
        advance(instance, 0.04)
    with pytest.raises(SimulationError, match="call drain_device_outputs"):
        advance(instance, 0.1)
    with pytest.raises(SimulationError, match='shorten the transport delay of "c"'):
        advance(instance_of(camera(transport={"delay_s": 1})), 0.1)


SUBSCRIBER = """
import rclpy
from std_msgs.msg import String
rclpy.init()
node = rclpy.create_node("subscriber")
node.create_subscription(String, "big", lambda m: print(f"<{m.data[0]}{len(m.data)}>", end=""), 100)
rclpy.spin(node)
"""


def test_a_publisher_s_history_shortens_with_large_messages_and_none_is_lost(graph, processes):
    from fibril_sim_py.ros.topics.graph_monitor import GraphMonitor
    from fibril_sim_py.ros.topics.publishers import MAX_HISTORY_BYTES, Publishers

    ours, users = (
        Channel("big", "std_msgs/msg/String"),
        Channel("set", "std_msgs/msg/String", depth=99),
    )
    publishers = Publishers(GraphMonitor(graph.node), [ours, users])
    subscriber = processes.python(SUBSCRIBER)
    graph.until(publishers.by_channel[ours].get_subscription_count)
    publishers.wait_until_received(1)
    sent = ""
    for letter, size in zip("abcdefg", (10, 10, 100_000, 10, SIZE, SIZE + 9, 10)):
        data, sent = Cdr().string(letter * size).done(), sent + f"<{letter}{size}>"
        publishers.publish([(ours, data), (users, data)])
        assert publishers.by_channel[ours].qos_profile.depth * size <= MAX_HISTORY_BYTES
        subscriber.wait_for_output(sent)
    assert publishers.by_channel[ours].qos_profile.depth > 10
    assert publishers.by_channel[users].qos_profile.depth == 99
    graph.until(lambda: graph.node.count_publishers("big") == 1)
