"""Workloads on a ROS graph or a wall clock."""

import contextlib
import itertools
import math
import struct
import threading
import time
from collections.abc import Iterable
from typing import Any

from .harness import ARENA, ARENA_ROS, Figures, cpu_s, memory_mib, percentile

RATES_HZ = {"imu/data_raw": 200, "odom": 50, "scan": 40, "tf": 50}
_TYPES = {
    "clock": "rosgraph_msgs/msg/Clock",
    "imu/data_raw": "sensor_msgs/msg/Imu",
    "odom": "nav_msgs/msg/Odometry",
    "scan": "sensor_msgs/msg/LaserScan",
    "tf": "tf2_msgs/msg/TFMessage",
}


class Subscriber:
    """Takes every topic of the arena reliably, as bytes, and counts; and images, if any."""

    def __init__(self, node: Any, images: Iterable[str] = ()) -> None:
        from rclpy.experimental import EventsExecutor

        from fibril_sim_py.messages.definitions import message_class

        types = _TYPES | dict.fromkeys(images, "sensor_msgs/msg/Image")
        self.node, self.counts = node, dict.fromkeys(types, 0)
        self.scan_times_s: list[float] = []
        self._clients: dict[str, Any] = {}
        self.executor = EventsExecutor(context=node.context)
        self._subscriptions = [
            node.create_subscription(
                message_class(kind), topic, self._counter(topic), 100_000, raw=True
            )
            for topic, kind in types.items()
        ]
        self.executor.add_node(node)

    def _counter(self, topic: str) -> Any:
        def count(_: bytes) -> None:
            self.counts[topic] += 1
            if topic == "scan":
                self.scan_times_s.append(time.monotonic())

        return count

    def until(self, condition: Any, longest_s: float = 60) -> bool:
        deadline_s = time.monotonic() + longest_s
        while not condition() and time.monotonic() < deadline_s:
            self.executor.spin_once(0.05)
        return bool(condition())

    def call(self, service: str) -> None:
        from std_srvs.srv import Trigger

        # A client is kept, since DDS can lose the answer to one that it has only just found.
        if service not in self._clients:
            self._clients[service] = self.node.create_client(
                Trigger, f"fibril_simulation/{service}"
            )
        client = self._clients[service]
        assert self.until(client.service_is_ready)
        assert self.until(client.call_async(Trigger.Request()).done), f"no answer to {service}"


def flat_out(seconds: float, is_ours: bool) -> Figures:
    """Starts a paused simulation that someone else has launched, and times its scans."""
    from fibril_sim_py.ros.env.context import private_node

    with private_node("subscriber", []) as node:
        subscriber = Subscriber(node)
        subscriber.call("play")
        expected = {
            topic: round(hz * seconds) - (topic == "scan" and is_ours)
            for topic, hz in RATES_HZ.items()
        }
        subscriber.until(
            lambda: all(subscriber.counts[t] >= n for t, n in expected.items()), 30 + seconds
        )
        times_s = subscriber.scan_times_s
        lost = sum(max(0, count - subscriber.counts[topic]) for topic, count in expected.items())
        return {"speed": (len(times_s) - 1) / 40 / (times_s[-1] - times_s[0]), "worst_lost": lost}


def paced(command: list[str], seconds: float) -> Figures:
    """Launches a simulation beside a subscriber that is already waiting."""
    from fibril_sim_py.ros.env.context import private_node

    from .harness import started

    with private_node("subscriber", []) as node:
        subscriber = Subscriber(node)
        subscriber.until(lambda: False, 1)
        launched_s, times_s = time.monotonic(), subscriber.scan_times_s
        with started(command) as process:
            assert subscriber.until(lambda: len(times_s) > 40)
            first, cpu_before_s = len(times_s), cpu_s(process.pid)
            assert subscriber.until(lambda: len(times_s) >= first + 40 * seconds, 60 + seconds)
            simulated_s = (len(times_s) - first) / 40
            return {
                "cpu": (cpu_s(process.pid) - cpu_before_s) / simulated_s,
                "mib": memory_mib(process.pid),
                "first_scan_s": times_s[0] - launched_s,
                "speed": simulated_s / (times_s[-1] - times_s[first - 1]),
            }


def beside_a_busy_thread(seconds: float) -> Figures:
    """The node in this process, in real time, beside a thread that never rests."""
    from fibril_sim_py.ros.env.context import private_node
    from fibril_sim_py.ros.node import SimulationNode
    from fibril_sim_py.ros.parameters import NodeOptions
    from fibril_sim_py.ros.supervision import Supervisor

    def burn() -> None:
        while True:
            sum(index * index for index in range(1000))

    options = NodeOptions(
        manifest_path=str(ARENA), ros_config_path=str(ARENA_ROS), duration_s=seconds
    )
    with (
        private_node("fibril_simulation", []) as node,
        SimulationNode(node, options, threading.Event(), Supervisor) as simulation,
    ):
        marks: list[tuple[float, int]] = []
        simulation.dispatcher.on_frame.append(
            lambda f: marks.append((time.monotonic(), f.session_time_ns))
        )
        threading.Thread(target=burn, daemon=True).start()
        simulation.run()
        (first_s, first_ns), (last_s, last_ns) = next(m for m in marks if m[1]), marks[-1]
        speed = (last_ns - first_ns) / 1e9 / (last_s - first_s)
        return {"speed": speed}


def sleep_loop() -> None:
    """The least that could send the arena's IMU messages on time."""
    from sensor_msgs.msg import Imu

    from fibril_sim_py.ros.env.context import private_node

    with private_node("sleeper", []) as node, contextlib.suppress(KeyboardInterrupt):
        publisher, message = node.create_publisher(Imu, "imu/data_raw", 100), Imu()
        origin_s, stamp = time.monotonic(), message.header.stamp
        for time_ns in itertools.count(0, 5_000_000):
            stamp.sec, stamp.nanosec = divmod(time_ns, 10**9)
            time.sleep(max(0, origin_s + time_ns / 1e9 - time.monotonic()))
            publisher.publish(message)


def lateness(command: list[str], seconds: float) -> Figures:
    """How much later than its stamp each IMU message arrives here, beyond the earliest one."""
    from rclpy.experimental import EventsExecutor
    from sensor_msgs.msg import Imu

    from fibril_sim_py.ros.env.context import private_node

    from .harness import started

    delays_s: list[float] = []

    def note(data: bytes) -> None:
        now_s, (sec, nanosec) = time.monotonic(), struct.unpack_from("<iI", data, 4)
        delays_s.append(now_s - sec - nanosec / 1e9)

    with private_node("subscriber", []) as node, started(command) as process:
        node.create_subscription(Imu, "imu/data_raw", note, 1000, raw=True)
        (executor := EventsExecutor(context=node.context)).add_node(node)
        while len(delays_s) < 200 * (1 + seconds):
            assert process.poll() is None
            executor.spin_once(1)
    del delays_s[:200]  # Discovery is still going on.
    return {"p99_s": percentile(delays_s, 0.99) - min(delays_s)}


def _latencies(send: Any, next_effort: Any, count: int) -> Figures:
    """From sending a new effort, at any phase of a step, to the first output that shows it."""
    import random

    latencies_s = []
    for index in range(count + 20):
        time.sleep(random.uniform(0.002, 0.003))
        effort, sent_s = 0.001 * (index + 1) * (-1) ** index, time.perf_counter()
        send(effort)
        while next_effort() != effort:
            continue
        latencies_s.append(time.perf_counter() - sent_s)
    return {
        "median_s": percentile(latencies_s[20:], 0.5),
        "p99_s": percentile(latencies_s[20:], 0.99),
    }


def ipc_latency(server: str, count: int) -> Figures:
    from fibril_sim_py import JOINT_COMMAND, JOINT_STATE, JointCommand
    from fibril_sim_py.ipc import SimulationConnection

    with SimulationConnection(server, timeout_s=30) as connection:
        states, drive = (
            connection.output("joints", JOINT_STATE),
            connection.input("drive", JOINT_COMMAND),
        )
        return _latencies(
            lambda effort: drive.send(JointCommand({"wheel_joint": effort})),
            lambda: states.receive(5).sample.efforts[0],
            count,
        )


def dds_latency(count: int) -> Figures:
    from rclpy.experimental import EventsExecutor
    from sensor_msgs.msg import JointState

    from fibril_sim_py.ros.env.context import private_node

    with private_node("client", []) as node:
        executor, efforts = EventsExecutor(context=node.context), [math.nan]
        node.create_subscription(
            JointState, "joint_states", lambda m: efforts.append(m.effort[0]), 100
        )
        publisher = node.create_publisher(JointState, "joint_commands", 10)
        executor.add_node(node)

        def next_effort() -> float:
            executor.spin_once(5)
            return efforts[-1]

        while not publisher.get_subscription_count() or len(efforts) < 1000:
            next_effort()
        return _latencies(
            lambda effort: publisher.publish(JointState(name=["wheel_joint"], effort=[effort])),
            next_effort,
            count,
        )
