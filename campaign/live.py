"""A seed with real processes: the node, a client that takes every topic, and perhaps a peer."""

import contextlib
import json
import resource
import signal
import struct
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fibril_sim_py import SimulationHostFrame, load_plan
from fibril_sim_py.messages.config import read_ros_config
from fibril_sim_py.messages.definitions import message_class
from fibril_sim_py.messages.wiring import Wiring, full_name
from fibril_sim_py.ros.env.context import private_node
from fibril_sim_py.ros.env.private_domain import private_domain
from fibril_sim_py.trace.format import Received
from fibril_sim_py.trace.reader import Trace

from .checks import check_agree, check_ending, check_no_gaps, replayed, require
from .draw import Act, Draw
from .sabotage import PLANTS, kill_the_renderer

_PATIENCE_S = 60
_SERVICES = ("pause", "play", "step", "reset")


def node_main(plant: str, renderer_ns: int) -> None:
    from fibril_sim_py.cli.node import main

    if plant:
        PLANTS[plant]()
    if renderer_ns:
        kill_the_renderer(renderer_ns)
    main()


def peer_main(topics: dict[str, str]) -> None:
    import rclpy

    rclpy.init(args=[])
    node = rclpy.create_node("peer")
    for topic, kind in topics.items():
        node.create_subscription(message_class(kind), topic, lambda _: None, 10, raw=True)
    rclpy.spin(node)


@contextlib.contextmanager
def _started(function: str, given: list[Any], *words: str) -> Iterator["subprocess.Popen[str]"]:
    code = f"import json, sys, {__name__} as m; m.{function}(*json.loads(sys.argv.pop(1)))"
    command = [sys.executable, "-c", code, json.dumps(given), *words]
    folder = Path(__file__).parents[1]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=folder) as process:
        try:
            yield process
        finally:
            process.kill()


class _Client:
    def __init__(self, node: Any, topics: dict[str, str], robots: list[str]) -> None:
        from rclpy.executors import SingleThreadedExecutor

        self.node, self.clock_ns, self.is_over = node, 0, lambda: False
        self.heard: dict[str, list[bytes]] = {topic: [] for topic in topics}
        self.sent: dict[str, list[bytes]] = defaultdict(list)
        for topic, kind in topics.items():
            self._listen(kind, topic, self.heard[topic].append)
        self._listen("rosgraph_msgs/msg/Clock", "/clock", self._note_clock)
        self._twist, self._text = map(
            message_class, ("geometry_msgs/msg/Twist", "std_msgs/msg/String")
        )
        self._bases = {r: node.create_publisher(self._twist, f"/{r}/cmd_vel", 100) for r in robots}
        self._events = node.create_publisher(self._text, "fibril_simulation/event", 100)
        self._clients: dict[str, Any] = {}
        self._executor = SingleThreadedExecutor(context=node.context)
        self._executor.add_node(node)

    def until(self, condition: Callable[[], object], what: str) -> None:
        """Or until the node has ended."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while not (condition() or self.is_over()):
            require(time.monotonic() < deadline_s, f"it waited in vain for {what}")
            self._executor.spin_once(0.01)

    def meet(self) -> None:
        """Discovery goes in order, so a node that answers the last endpoints knows the others."""
        from std_srvs.srv import Trigger

        for publisher in (*self._bases.values(), self._events):
            self.until(publisher.get_subscription_count, f"a taker of {publisher.topic_name}")
        for name in _SERVICES:
            self._clients[name] = self.node.create_client(Trigger, f"fibril_simulation/{name}")
        self.until(lambda: all(c.service_is_ready() for c in self._clients.values()), "services")

    def call(self, *names: str) -> None:
        for name in names:
            request = self._clients[name].srv_type.Request()
            self.until(self._clients[name].call_async(request).done, f"an answer to {name}")

    def do(self, act: Act) -> None:
        from rclpy.serialization import serialize_message

        if act.what == "command":
            twist, robot = self._twist(), act.keys["robot"]
            twist.linear.x, twist.angular.z = act.keys["vx_mps"], act.keys["wz_radps"]
            self.sent[f"/{robot}/cmd_vel"].append(data := serialize_message(twist))
            self._bases[robot].publish(data)
        elif act.what in ("pause", "reset"):
            self.call(*(("pause", "step", "play") if act.what == "pause" else ("reset",)))
        else:
            self._events.publish(self._text(data=json.dumps({act.what: act.keys})))

    def drain(self) -> None:
        for _ in range(20):
            self._executor.spin_once(0.005)

    def _listen(self, kind: str, topic: str, take: Callable[[bytes], None]) -> None:
        self.node.create_subscription(message_class(kind), topic, take, 100_000, raw=True)

    def _note_clock(self, data: bytes) -> None:
        sec, nanosec = struct.unpack_from("<iI", data, 4)
        self.clock_ns = sec * 10**9 + nanosec


def _write_ros_config(folder: Path, robots: list[str]) -> Path:
    kind, qos = "fibril_sim/twist_command", {"reliability": "reliable"}
    bridges = [
        {"id": r, "type": kind, "config": {"device": f"{r}_diff_drive", "qos": qos}} for r in robots
    ]
    config = {"version": 1, "default_bridges": True, "bridges": bridges}
    (path := folder / "ros.yaml").write_text(json.dumps(config))
    return path


def _messages(wiring: Wiring, frames: list[SimulationHostFrame]) -> dict[str, list[bytes]]:
    messages = defaultdict(list)
    for frame in frames:
        for channel, data in wiring.messages(frame.outputs, None):
            messages[full_name(channel.topic)].append(data + bytes(-len(data) % 4))  # As DDS pads.
    return messages


def _received(trace: Path) -> dict[str, list[bytes]]:
    received = defaultdict(list)
    for record in Trace(trace).records():
        if isinstance(record, Received):
            received[full_name(record.topic)].append(record.data)
    return received


def _strike(drawn: Draw, trace: Path, simulator: Any, peer: Any) -> None:
    if drawn.fault == "kill":
        simulator.kill()
    elif drawn.fault == "stalled peer":
        peer.send_signal(signal.SIGSTOP)
    elif drawn.fault == "full disk":
        most = trace.stat().st_size + drawn.disk_bytes // 10
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(simulator.pid, resource.RLIMIT_FSIZE, (most, most))


def _wind_down(client: _Client, trace: Path, wiring: Wiring) -> None:
    """A pause brings the trace up to date, and then that says what is still to come."""

    def has_everything() -> bool:
        received = _received(trace)
        if any(len(received[topic]) < len(sent) for topic, sent in client.sent.items()):
            return False
        due = _messages(wiring, replayed(trace, 0, False)[1])
        for topic, heard in client.heard.items():
            client.until(lambda h=heard, t=topic: len(h) >= len(due[t]), f"the rest of {topic}")
        return True

    client.call("pause")
    client.until(has_everything, "the commands to reach the trace")


def run(drawn: Draw, folder: Path, plant: str) -> None:
    robots, trace = [robot["id"] for robot in drawn.manifest["robots"]], folder / "run.mcap"
    manifest, ros_config = drawn.write(folder), _write_ros_config(folder, robots)
    wiring = Wiring(load_plan(manifest), read_ros_config(ros_config))
    topics = {full_name(c.topic): c.type for c in wiring.sources if not c.transient_local}
    factor = str(float(drawn.realtime_factor)).replace("inf", ".inf")
    parameters = {"manifest_path": manifest, "ros_config_path": ros_config, "trace_path": trace}
    parameters |= {"realtime_factor": factor, "start_paused": True}
    words = [word for key, value in parameters.items() for word in ("-p", f"{key}:={value}")]
    given, peer = [plant, drawn.fault_ns * (drawn.fault == "dead renderer")], None
    with contextlib.ExitStack() as stack:
        domain_id = stack.enter_context(private_domain())
        simulator = stack.enter_context(_started("node_main", given, "--ros-args", *words))
        if drawn.fault == "stalled peer":
            peer = stack.enter_context(_started("peer_main", [topics]))
        client = _Client(stack.enter_context(private_node("client", [], domain_id)), topics, robots)
        client.is_over = lambda: simulator.poll() is not None
        client.until(lambda: not peer or "peer" in client.node.get_node_names(), "the peer")
        client.meet()
        client.call("pause", "play")
        for act in sorted([*drawn.acts, Act(drawn.fault_ns, "", {})], key=lambda act: act.at_ns):
            client.until(lambda at_ns=act.at_ns: client.clock_ns >= at_ns, "the clock")
            client.do(act) if act.what else _strike(drawn, trace, simulator, peer)
        client.until(lambda: client.clock_ns >= drawn.duration_ns, "the clock")
        if drawn.fault in ("none", "stalled peer"):
            _wind_down(client, trace, wiring)
        if drawn.fault != "dead renderer":
            simulator.send_signal(signal.SIGINT)
        client.until(lambda: False, "the node's end")
        client.drain()
        log = simulator.communicate()[1]
    status = -signal.SIGKILL if drawn.fault == "kill" else int(simulator.returncode > 0)
    require(simulator.returncode == status and "Traceback" not in log, f"the node said: {log}")
    check_ending(drawn, log if status == 1 else "")
    is_whole = drawn.fault in ("none", "stalled peer")
    end_ns, frames = replayed(trace, client.clock_ns, is_whole)
    check_no_gaps(drawn, frames)
    due, received = _messages(wiring, frames), _received(trace) if end_ns else {}
    for topic, heard in client.heard.items():
        check_agree(f"{topic} and its replay", heard, due[topic], is_whole)
    for topic, sent in client.sent.items():
        check_agree(f"{topic} and the trace's", sent, received.get(topic, []), is_whole)
