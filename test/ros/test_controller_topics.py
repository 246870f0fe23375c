"""Controllers over topics, which need no `control_msgs`."""

import math

import pytest
from pytest import approx

import goals
from support import CONFIG, cli, device, read_bag, read_yaml, stamp_ns, write_yaml

pytest.importorskip("trajectory_msgs")
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Bool, Float64, Float64MultiArray
from trajectory_msgs.msg import JointTrajectory

ARM_JOINTS = ["waist", "shoulder", "elbow", "wrist"]


def example(folder, name, **changes):
    keys = read_yaml(CONFIG / name / "simulation.yaml") | {"inputs": [], "expect": []} | changes
    keys["robots"][0]["path"] = str(CONFIG / name / keys["robots"][0]["path"])
    return write_yaml(folder / "s.yaml", keys)


@pytest.mark.release
def test_an_arm_and_a_hand_obey_their_topics_and_the_bag_drives_them_again(
    graph, start_node, tmp_path
):
    path, bag, trace = example(tmp_path, "arm"), tmp_path / "bag", tmp_path / "t.mcap"
    node = start_node(path, bag_path=bag, trace_path=trace)
    states = graph.listen(JointState, "joint_states")
    answers = graph.listen(DiagnosticArray, "arm/joint_trajectory/status", latched=True)
    arm, hand = (
        graph.publisher(JointTrajectory, "arm/joint_trajectory"),
        graph.publisher(Float64, "hand/command"),
    )
    graph.settle()
    arm.publish(goals.message([(1, [1, 1, 0.1, 0.5])], ARM_JOINTS[::-1]))
    arm.publish(goals.message([(1, [0])], ["knee"]))
    hand.publish(Float64(data=0.01))
    graph.until(lambda: len(answers) == 2)
    assert [answer.status[0].message for answer in answers] == ["accepted", "succeeded"]
    wanted = approx([0.5, 0.1, 1, 1, 0.01, 0.01], abs=1e-3)
    graph.until(lambda: list(states[-1].position) == wanted)
    assert 'unknown joint "knee"' in node.finish(2)
    assert "identical" in cli("replay", trace)
    cli("run", path, "--duration", 2, "--input-bag", bag, "--bag", tmp_path / "again")
    assert list(read_bag(tmp_path / "again")["/joint_states"][-1][2].position) == wanted


def test_two_drives_of_one_robot_get_a_topic_each(graph, start_node, tmp_path):
    drives = {"arm": ARM_JOINTS, "hand": ["left_finger_joint"]}
    devices = [
        device(name, "joint_drive", joints=joints, mode="position")
        for name, joints in drives.items()
    ]
    start_node(example(tmp_path, "arm", devices=devices))
    for topic in ("joint_commands", "hand/joint_commands"):
        assert graph.publisher(JointState, topic).get_subscription_count() == 1


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@pytest.mark.parametrize("kind", ["JointState", "Float64MultiArray"])
def test_a_quadruped_crouches_and_takes_a_push_under_slow_targets(
    graph, start_node, tmp_path, kind
):
    bridge = {
        "id": "b",
        "type": "fibril_sim/joint_command",
        "config": {"device": "legs", "message": kind},
    }
    ros = write_yaml(
        tmp_path / "r.yaml", {"version": 1, "default_bridges": True, "bridges": [bridge]}
    )
    start_node(example(tmp_path, "quadruped"), ros_config_path=ros)
    states, attitudes = graph.listen(JointState, "joint_states"), graph.listen(Imu, "imu/data")
    names, crouch = graph.until(lambda: states)[0].name, [0.0, 1.0, -2.0] * 4
    command = JointState(name=names, position=crouch, effort=[0.0, 0.0, 4.5] * 4)
    if kind != "JointState":
        rows = zip(crouch, command.effort, strict=True)
        command = Float64MultiArray(data=[v for q, e in rows for v in (q, 0.0, 80.0, 2.0, e)])
    publisher = graph.publisher(type(command), "joint_commands")
    graph.keep_sending(publisher, command, lambda: states[-1].position[2] < -1.85)
    end_ns = stamp_ns(states[-1]) + 3e9
    graph.keep_sending(publisher, command, lambda: stamp_ns(states[-1]) > end_ns)
    # The feet stick where they land: 0.027 to 0.044 rad remain, by when the first target comes.
    assert list(states[-1].position) == approx(crouch, abs=0.06)
    assert max(2 * math.hypot(a.orientation.x, a.orientation.y) for a in attitudes) < 0.15


def test_thrusters_and_a_cup_obey_their_topics(graph, start_node, tmp_path):
    from nav_msgs.msg import Odometry

    node = start_node(example(tmp_path, "drone"))
    places, rotors = (
        graph.listen(Odometry, "odom"),
        graph.publisher(Float64MultiArray, "rotors/commands"),
    )
    graph.keep_sending(
        rotors,
        Float64MultiArray(data=[4.0] * 4),
        lambda: places and places[-1].pose.pose.position.z > 0.5,
    )
    graph.keep_sending(
        rotors, Float64MultiArray(data=[4.0]), lambda: "1 value for 4" in node.output
    )
    node.finish(2)
    start_node(example(tmp_path, "suction"))
    holding, switch = graph.listen(Bool, "cup/holding"), graph.publisher(Bool, "cup/command")
    assert not graph.until(lambda: holding)[0].data
    graph.keep_sending(switch, Bool(data=True), lambda: holding[-1].data)
