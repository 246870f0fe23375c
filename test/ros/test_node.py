"""The node in a process of its own, seen from an rclpy client over DDS."""

import math
import resource
import signal
import sys
import time

import numpy as np
import pytest
from pytest import approx

from fibril_sim_py.trace import replay

from support import (
    ARENA,
    ARENA_ROS,
    CLI,
    CONFIG,
    CORPUS,
    MS,
    arena,
    cli,
    device,
    needs_corpus,
    read_bag,
    read_yaml,
    stamp_ns,
    write_yaml,
)

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Twist, TwistStamped
from nav_msgs.msg import Odometry
from rcl_interfaces.msg import Log
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Imu, JointState, LaserScan
from std_msgs.msg import String

SENSORS = {"imu/data_raw": Imu, "odom": Odometry, "scan": LaserScan}


def twist(speed_mps, kind=Twist):
    message = kind()
    getattr(message, "twist", message).linear.x = speed_mps
    return message


def moves_at(odometry, speed_mps):
    def holds():
        measured = odometry and odometry[-1].twist.twist
        return measured and abs(measured.linear.x - speed_mps) + abs(measured.angular.z) < 0.01

    return holds


def figure(reports, key):
    return next(v.value for v in reports[-1].status[0].values if v.key == key) if reports else None


@pytest.mark.release(but=1)
@pytest.mark.parametrize("dispatch_period_s", [0, 0.1])
def test_every_sample_arrives_as_a_batch_run_records_it(
    graph, start_node, tmp_path, dispatch_period_s
):
    TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage
    config = write_yaml(
        tmp_path / "ros.yaml", read_yaml(ARENA_ROS) | {"dispatch_period_s": dispatch_period_s}
    )
    node = start_node(
        ARENA, ros_config_path=config, start_paused=True, duration_s=2, realtime_factor=2
    )
    received = {
        topic: graph.listen(kind, topic, raw=True)
        for topic, kind in (SENSORS | {"tf": TFMessage}).items()
    }
    clock = graph.listen(Clock, "clock")
    graph.settle()
    assert graph.call("play").success
    counts = {"imu/data_raw": 400, "odom": 100, "scan": 79, "tf": 100}
    graph.until(lambda: {topic: len(messages) for topic, messages in received.items()} == counts)
    graph.until(lambda: stamp_ns(clock[-1]) == 2000 * MS)
    node.finish()
    cli("run", ARENA, "--ros-config", ARENA_ROS, "--duration", 2, "--bag", tmp_path / "bag")
    bag = read_bag(tmp_path / "bag")
    for topic, messages in received.items():
        assert messages == [data for _, data, _ in bag[f"/{topic}"]], topic
    assert np.diff([stamp_ns(tick) for tick in clock]).min() >= 0


def test_a_full_disk_loses_under_a_second_of_what_was_published(graph, start_node, tmp_path):
    """At full speed with a dispatch period, one batch of frames spans several seconds."""
    manifest = arena(tmp_path, devices=[], inputs=[])
    config = write_yaml(tmp_path / "ros.yaml", {"version": 1, "dispatch_period_s": 0.1})
    trace, options = tmp_path / "run.mcap", {"start_paused": True, "realtime_factor": ".inf"}
    node = start_node(manifest, ros_config_path=config, trace_path=trace, **options)
    clock = graph.listen(Clock, "clock")
    graph.settle()
    resource.prlimit(node.pid, resource.RLIMIT_FSIZE, (trace.stat().st_size + 5000,) * 2)
    assert graph.call("play").success
    graph.until(lambda: node.poll() is not None)
    assert "File too large" in node.finish(status=1)
    kept_ns = replay(trace).session_time_ns
    graph.until(lambda: clock and stamp_ns(clock[-1]) >= kept_ns)
    graph.until(lambda: graph.node.count_publishers("clock") == 0)
    assert kept_ns > 0
    assert stamp_ns(clock[-1]) - kept_ns < 1000 * MS


def test_cmd_vel_of_either_type_steers_with_any_stamp(graph, start_node, tmp_path):
    node = start_node(ARENA, bag_path=tmp_path / "bag")
    odometry = graph.listen(Odometry, "odom")
    by_wall_clock = twist(0.1, TwistStamped)
    by_wall_clock.header.stamp.sec = int(time.time())
    for message, speed_mps in (
        (twist(0.2), 0.2),
        (twist(-0.2, TwistStamped), -0.2),
        (by_wall_clock, 0.1),
        (twist(0.3), 0.3),
    ):
        publisher = graph.publisher(type(message), "cmd_vel")
        assert graph.keep_sending(publisher, message, moves_at(odometry, speed_mps))
        graph.node.destroy_publisher(publisher)
    node.finish(signal.SIGINT)
    bag = read_bag(tmp_path / "bag")
    sent = len(bag["/cmd_vel"]) + len(bag["/cmd_vel/as_TwistStamped"])
    seconds = bag["/clock"][-1][0] / 1e9
    cli(
        "run",
        ARENA,
        "--duration",
        seconds,
        "--input-bag",
        tmp_path / "bag",
        "--trace",
        tmp_path / "t.mcap",
    )
    assert f"base: {sent} live" in cli("trace", "info", tmp_path / "t.mcap")


def test_a_peer_whose_qos_does_not_fit_is_named_once(graph, start_node, tmp_path):
    config = read_yaml(ARENA_ROS)
    config["bridges"][-1]["config"]["qos"] = {"reliability": "reliable"}
    node = start_node(ARENA, ros_config_path=write_yaml(tmp_path / "ros.yaml", config))
    latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    graph.node.create_subscription(LaserScan, "scan", lambda _: None, latched)
    graph.node.create_publisher(Twist, "cmd_vel", qos_profile_sensor_data)
    odometry, logs = graph.listen(Odometry, "odom"), graph.listen(Log, "rosout", latched=True)
    graph.until(lambda: sum("QoS mismatch" in log.msg for log in logs) >= 2)
    heard = len(odometry)
    graph.until(lambda: len(odometry) > heard + 25)
    output, ours = node.finish(signal.SIGINT), graph.node.get_fully_qualified_name()
    assert output.count("QoS mismatch") == 2
    assert f"/scan has a QoS mismatch, so {ours} gets nothing from /fibril_simulation" in output
    assert f"/fibril_simulation gets nothing from {ours}: best effort publisher" in output


def test_nan_is_refused_logged_sparingly_and_counted(graph, start_node):
    node = start_node(ARENA)
    odometry, reports = graph.listen(Odometry, "odom"), graph.listen(DiagnosticArray, "diagnostics")
    publisher = graph.publisher(Twist, "cmd_vel")
    graph.keep_sending(publisher, twist(0.2), moves_at(odometry, 0.2))
    graph.keep_sending(
        publisher, twist(math.nan), lambda: int(figure(reports, "refused_inputs") or 0) > 30
    )
    assert moves_at(odometry, 0.2)()
    assert "inputs were refused" in reports[-1].status[0].message
    assert float(figure(reports, "realtime_factor")) > 0
    assert float(figure(reports, "lateness_p99_s")) > 0
    assert 1 <= node.finish(signal.SIGINT).count("refused a command") < 15


def test_those_who_subscribe_late_at_full_speed_miss_nothing_from_then_on(graph, start_node):
    TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage
    start_node(ARENA, ros_config_path=ARENA_ROS, realtime_factor=".inf")
    odometry = graph.listen(Odometry, "odom")
    graph.until(lambda: odometry)
    assert graph.call("pause").success
    clock, imu = graph.listen(Clock, "clock"), graph.listen(Imu, "imu/data_raw")
    tf = graph.listen(TFMessage, "tf")
    graph.settle()
    graph.until(lambda: len(clock) > 1 and stamp_ns(clock[-1]) == stamp_ns(clock[-2]))
    paused_ns = stamp_ns(clock[-1])
    assert graph.call("play").success
    for period_ns, stamps in (
        (5 * MS, lambda: map(stamp_ns, imu)),
        (5 * MS, lambda: map(stamp_ns, clock)),
        (20 * MS, lambda: (stamp_ns(message.transforms[0]) for message in tf)),
    ):
        first = paused_ns // period_ns + 1
        expected = {period_ns * index for index in range(first, first + 20)}
        graph.until(lambda stamps=stamps, expected=expected: expected <= set(stamps()))


def test_paused_with_use_sim_time_it_answers_and_serves_late_subscribers(graph, start_node):
    TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage
    start_node(CONFIG / "demo/simulation.yaml", use_sim_time=True)
    assert not graph.call("step").success
    odometry = graph.listen(Odometry, "odom")
    graph.until(lambda: odometry and odometry[-1].twist.twist.linear.x > 0.3)
    assert graph.call("pause").success
    clock = graph.listen(Clock, "clock")
    latched = (
        graph.listen(TFMessage, "tf_static", True),
        graph.listen(String, "robot_description", True),
    )
    graph.until(lambda: len(clock) > 3 and all(latched))
    paused_ns = stamp_ns(clock[-1])
    assert all(graph.call(name).success for name in ("step", "reset"))
    graph.until(lambda: stamp_ns(clock[-1]) == paused_ns + 2 * MS)
    assert graph.call("play").success
    after = graph.until(
        lambda: [message for message in odometry if stamp_ns(message) > paused_ns + 2 * MS]
    )[0]
    assert stamp_ns(after) == paused_ns + 22 * MS
    assert after.pose.pose.position.x == approx(0, abs=0.002)
    assert np.diff([stamp_ns(tick) for tick in clock]).min() >= 0


@pytest.mark.release(but=1)
@pytest.mark.parametrize(
    "signals",
    [[signal.SIGINT], [signal.SIGINT, signal.SIGINT], [signal.SIGTERM]],
    ids=["int", "twice", "term"],
)
def test_a_signal_ends_it_cleanly_with_whole_recordings(graph, start_node, tmp_path, signals):
    node = start_node(ARENA, bag_path=tmp_path / "bag", trace_path=tmp_path / "t.mcap")
    odometry = graph.listen(Odometry, "odom")
    graph.until(lambda: len(odometry) > 5)
    node.finish(*signals)
    assert len(read_bag(tmp_path / "bag")["/odom"]) > 5
    assert "outcome: stopped" in cli("trace", "info", tmp_path / "t.mcap")


def test_a_full_mailbox_shows_on_diagnostics_and_the_node_goes_on(graph, processes):
    code = "import fibril_sim_py.core.step.mailbox as m; m.MAX_PENDING_INPUTS = 20; from fibril_sim_py.cli.node import main; main()"
    node = processes.python(
        code, "--ros-args", "-p", f"manifest_path:={ARENA}", "-p", "start_paused:=true"
    )
    reports, publisher = (
        graph.listen(DiagnosticArray, "diagnostics"),
        graph.publisher(Twist, "cmd_vel"),
    )
    graph.keep_sending(publisher, twist(0.1), lambda: int(figure(reports, "refused_inputs") or 0))
    assert "the mailbox is full" in figure(reports, "last_refusal")
    assert graph.call("step").success
    node.finish(signal.SIGINT)


def test_a_blow_up_ends_it_with_status_1(start_node, manifest, tmp_path):
    path = manifest(
        device("d", "joint_drive", joints=["x"], mode="effort"),
        world='<body><joint name="x" type="slide"/><geom size=".01"/></body>',
        inputs=[{"at_s": 0.2, "device": "d", "value": {"targets": {"x": 1e9}}}],
    )
    node = start_node(path, trace_path=tmp_path / "t.mcap", bag_path=tmp_path / "bag")
    assert "blew up at 0.201 s" in node.finish(status=1)
    assert read_bag(tmp_path / "bag")["/clock"][-1][0] == 200 * MS
    assert "in this replay: the physics blew up at 0.201 s" in cli("replay", tmp_path / "t.mcap")


@pytest.mark.parametrize(
    ("changes", "parameters", "message"),
    [
        ({"runtime": {"mode": "unpaced"}}, {}, "needs realtime_paced"),
        ({}, {"realtime_factor": "fast"}, "realtime_factor must be a number"),
        ({}, {"trace_path": "/dev/null/t.mcap"}, "not a writable folder"),
    ],
)
def test_bad_input_ends_it_with_status_2(start_node, tmp_path, changes, parameters, message):
    assert message in start_node(arena(tmp_path, **changes), wait=False, **parameters).finish(
        status=2
    )


def test_without_tf2_msgs_it_runs_and_says_once_how_to_get_tf(domain, processes):
    code = "import sys; sys.modules['tf2_msgs'] = None; from fibril_sim_py.cli.main import main; main()"
    assert processes.python(code, "demo", "--duration", 0.3).finish().count("setup-tf") == 1


def test_the_demo_drives_itself_until_it_gets_cmd_vel(graph, processes, tmp_path):
    demo = processes.start(*CLI, "demo", cwd=tmp_path)
    odometry = graph.listen(Odometry, "odom")
    graph.until(lambda: odometry and odometry[-1].twist.twist.angular.z > 0.3)
    processes.start(sys.executable, CONFIG / "demo/drive.py", "0.1", "0.0")
    graph.until(moves_at(odometry, 0.1))
    demo.wait_for_output("x real time")
    assert "/scan" in demo.finish(signal.SIGINT)


def test_joint_commands_are_answered_on_a_topic(graph, start_node, tmp_path):
    manifest = read_yaml(CONFIG / "joints/simulation.yaml") | {"inputs": [], "expect": []}
    manifest["robots"][0]["path"] = str(CONFIG / "joints/cart.urdf")
    node = start_node(write_yaml(tmp_path / "m.yaml", manifest), realtime_factor=3)
    answers = graph.listen(DiagnosticArray, "joint_commands/status", latched=True)
    reports, publisher = (
        graph.listen(DiagnosticArray, "diagnostics"),
        graph.publisher(JointState, "joint_commands"),
    )
    for target, state in ((0.3, "rejected"), (0.2, "accepted"), (0.2, "arrived")):
        command = JointState(name=["drawer_joint"], position=[target])
        graph.keep_sending(
            publisher, command, lambda s=state: any(a.status[0].message == s for a in answers)
        )
    for command, reason in (
        (JointState(name=["door"], position=[0.1]), 'unknown joint "door"'),
        (JointState(name=["drawer_joint"], velocity=[0.1]), "0 for 1"),
    ):
        graph.keep_sending(
            publisher, command, lambda r=reason: r in (figure(reports, "last_refusal") or "")
        )
    assert "rejected a target" in node.finish(signal.SIGINT)


@needs_corpus
def test_a_public_arm_holds_its_pose_and_arrives_at_targets_sent_over_ros(
    graph, start_node, manifest
):
    urdf = (
        CORPUS
        / "urdf/open_manipulator_x/open_manipulator_description/urdf/open_manipulator_x/open_manipulator_x.urdf.xacro"
    )
    names = ["joint1", "joint2", "joint3", "joint4", "gripper_left_joint"]
    drive, sensor = (
        device("arm", "joint_drive", joints=names, mode="position"),
        device("joints", "joint_state", rate_hz=50),
    )
    start_node(
        manifest(drive, sensor, robots=[{"id": "arm", "path": str(urdf)}]), realtime_factor=2
    )
    states, answers = (
        graph.listen(JointState, "joint_states"),
        graph.listen(DiagnosticArray, "joint_commands/status", True),
    )
    graph.until(lambda: len(states) > 50)
    assert np.abs([state.position for state in states]).max() < 0.002
    targets = [0.8, -0.6, 0.4, 0.7, 0.015, 0.015]
    command = JointState(name=[*names, "gripper_right_joint"], position=targets)
    graph.keep_sending(
        graph.publisher(JointState, "joint_commands"),
        command,
        lambda: (
            {a.status[0].name for a in answers if a.status[0].message == "arrived"} == set(names)
        ),
    )
    graph.until(lambda: stamp_ns(states[-1]) >= stamp_ns(answers[-1]))
    assert list(states[-1].position) == approx(targets, abs=0.005)
    assert states[-1].position[5] == approx(states[-1].position[4], abs=1e-4)


def test_two_copies_of_one_urdf_obey_their_own_cmd_vel_see_each_other_and_replay(
    graph, start_node, tmp_path
):
    node = start_node(CONFIG / "warehouse/simulation.yaml", trace_path=tmp_path / "t.mcap")
    scans = [graph.listen(LaserScan, f"{name}/scan") for name in ("amr1", "amr2")]
    graph.until(lambda: all(scans))
    bearing_rad, gap_m = math.atan2(-3 + 0.04, 1.5 - 0.04), math.hypot(3 - 0.04, 1.5 - 0.04) - 0.04
    for (scan, *_), angle_rad in zip(scans, (bearing_rad, bearing_rad + math.pi / 2)):
        assert scan.ranges[round((angle_rad - scan.angle_min) / scan.angle_increment)] == approx(
            gap_m, abs=0.06
        )
    first, second = (
        graph.listen(Odometry, f"{name}/ground_truth/odom") for name in ("amr1", "amr2")
    )
    graph.keep_sending(graph.publisher(Twist, "amr1/cmd_vel"), twist(0.3), moves_at(first, 0.3))
    assert moves_at(second, 0)()
    graph.keep_sending(graph.publisher(Twist, "amr2/cmd_vel"), twist(-0.2), moves_at(second, -0.2))
    graph.until(moves_at(first, 0))
    node.finish(signal.SIGINT)
    assert "identical" in cli("replay", tmp_path / "t.mcap")
