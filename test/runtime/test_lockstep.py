import signal
import threading
import time

import pytest

from support import MS, arena, cli, sized, stamp_ns, wait_until

CONTROLLER = """
import random, sys, time
import rclpy
from geometry_msgs.msg import Twist
from sensor_msgs.msg import LaserScan

rclpy.init()
node = rclpy.create_node("controller")
publisher, left = node.create_publisher(Twist, "cmd_vel", 10), int(sys.argv[1])

def answer(scan):
    global left
    left -= 1
    time.sleep(random.random() ** 4 * 0.06)
    command = Twist()
    command.linear.x, command.angular.z = 0.5, min(scan.ranges[300], 3.0) - min(scan.ranges[700], 2.0)
    if left >= 0:
        publisher.publish(command)
    else:
        print("silent")

node.create_subscription(LaserScan, "scan", answer, 10)
rclpy.spin(node)
"""


def in_lockstep(folder, timeout_s=30):
    rule = {"after": "lidar", "wait_for": "base", "timeout_s": timeout_s}
    return arena(folder, runtime={"realtime_factor": float("inf"), "lockstep": [rule]}, inputs=[])


@pytest.mark.release
def test_a_jittery_controller_gets_the_same_run_every_time(start_node, processes, tmp_path):
    from fibril_sim_py.trace.diff import first_difference
    from fibril_sim_py.trace.reader import Trace
    from fibril_sim_py.trace.summary import summarise

    traces = [tmp_path / f"{index}.mcap" for index in range(sized(2, 5))]
    for trace in traces:
        controller = processes.python(CONTROLLER, 10**6)
        start_node(in_lockstep(tmp_path), trace_path=trace, duration_s=1).finish()
        controller.terminate()
        controller.wait()
    assert summarise(Trace(traces[0])).inputs[0].count == 39
    assert [first_difference(Trace(traces[0]), Trace(trace)) for trace in traces[1:]] == [
        None
    ] * len(traces[1:])


def test_a_controller_that_stops_answering_fails_the_run(start_node, processes, tmp_path):
    node = start_node(in_lockstep(tmp_path, timeout_s=2), trace_path=tmp_path / "t.mcap")
    processes.python(CONTROLLER, 3)
    assert 'no input for "base" came within 2 s of the output of "lidar" at 0.119 s' in node.finish(
        status=1
    )
    assert "the recorded run failed: lockstep" in cli("replay", tmp_path / "t.mcap")


def test_it_waits_for_its_peers_and_pause_reset_and_stop_interrupt_a_wait(
    graph, start_node, processes, tmp_path
):
    from rosgraph_msgs.msg import Clock

    node = start_node(in_lockstep(tmp_path, timeout_s=1000))
    clock = graph.listen(Clock, "clock")
    graph.until(lambda: len(clock) > 15)
    assert stamp_ns(clock[-1]) == 0
    processes.python(CONTROLLER, 0).wait_for_output("silent")
    assert all(graph.call(name).success for name in ("pause", "play", "reset"))
    graph.until(lambda: stamp_ns(clock[-1]) == 88 * MS)
    node.finish(signal.SIGINT)


def test_a_driver_over_ipc_can_be_the_controller(start_node, tmp_path):
    pytest.importorskip("iceoryx2")
    from fibril_sim_py import PLANAR_LIDAR, TWIST_COMMAND, TwistCommand
    from fibril_sim_py.ipc import SimulationConnection

    rule, name = {"after": "lidar", "wait_for": "base"}, f"lockstep-{tmp_path.stat().st_ino}"
    start_node(arena(tmp_path, runtime={"server_name": name, "lockstep": [rule]}))
    with SimulationConnection(name) as connection:
        scans, base = (
            connection.output("lidar", PLANAR_LIDAR),
            connection.input("base", TWIST_COMMAND),
        )
        for index in range(1, 10):
            assert scans.receive(30).nominal_time_ns == index * 25 * MS
            assert scans.receive(0.05) is None
            base.send(TwistCommand(0.1))


def test_steps_by_hand_keep_in_step_and_a_reset_drops_only_what_is_stale(tmp_path):
    from fibril_sim_py import SimulationError, SimulationRuntime, TwistCommand, load_plan

    with SimulationRuntime(load_plan(in_lockstep(tmp_path, 0.2)), start_paused=True) as runtime:
        runtime.host.step(44)  # The first scan is delivered, and answered.
        runtime.enqueue("base", TwistCommand(0.5))
        runtime.host.reset()
        runtime.enqueue("base", TwistCommand(-0.5))
        with pytest.raises(SimulationError, match=r"no input .* at 0\.088 s"):
            runtime.host.step(500)
        outputs = [
            o for frame in runtime.take_frames(0) for o in frame.outputs if o.device == "odom"
        ]
        assert outputs[-1].sample.linear_velocity_mps[0] < -0.05
        with pytest.raises(SimulationError):
            while True:
                runtime.take_frames(1)


def test_a_controller_that_is_slow_to_discover_us_loses_nothing(domain, processes, tmp_path):
    """It is frozen once we know its topics, and before it can know ours."""
    from fibril_sim_py import load_plan
    from fibril_sim_py.ros.env.context import private_node
    from fibril_sim_py.ros.node import SimulationNode
    from fibril_sim_py.ros.parameters import NodeOptions
    from fibril_sim_py.ros.supervision import Supervisor

    best_effort = CONTROLLER.replace("answer, 10)", "answer, rclpy.qos.qos_profile_sensor_data)")
    controller, plan = processes.python(best_effort, 10**6), load_plan(in_lockstep(tmp_path, 5))
    with private_node("fibril_simulation", []) as node:
        wait_until(lambda: node.count_subscribers("/scan"))
        wait_until(lambda: "controller" in node.get_node_names())
        controller.send_signal(signal.SIGSTOP)
        (thaw := threading.Timer(2, controller.send_signal, [signal.SIGCONT])).start()
        with SimulationNode(
            node, NodeOptions(duration_s=0.2), threading.Event(), Supervisor, plan
        ) as simulation:
            simulation.run()
        thaw.join()
    assert simulation.session.mailbox.arrivals["base"] == 7


DEAF_AT_FIRST = """
import os, sys, time, rclpy
from std_msgs.msg import Empty
rclpy.init()
node = rclpy.create_node("deaf")
node.create_subscription(Empty, "ping", lambda _: None, 10)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.01)
for _ in range(20):
    rclpy.spin_once(node, timeout_sec=0.01)
print("caught up")
"""


def test_a_node_that_answers_the_handshake_late_still_has_somebody_to_answer(
    graph, processes, tmp_path
):
    """Else DDS blocks it for a tenth of a second at each answer."""
    from std_msgs.msg import Empty

    from fibril_sim_py.ros.discovery import DiscoveryProbe

    peer = processes.python(DEAF_AT_FIRST, tmp_path / "go")
    graph.publisher(Empty, "ping")
    probe, end_s = DiscoveryProbe(graph.node, ["/ping"]), time.monotonic() + 2
    graph.until(lambda: probe.is_done() or time.monotonic() > end_s)
    probe.close()
    (tmp_path / "go").touch()
    assert peer.finish().split() == ["caught", "up"]
