"""Runs where the real `control_msgs` is installed; some tests need ros2_control, or MoveIt's Panda."""

import gc
import os
import shlex
import sys

import mujoco
import numpy as np
import pytest
from pytest import approx

from fibril_sim_py import load_plan

import goals
from support import CONFIG, cli, device, read_yaml, share_of, sized, write_yaml

action = pytest.importorskip("control_msgs.action")
from control_msgs.msg import GripperCommand, JointTrajectoryControllerState
from nav_msgs.msg import Odometry
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray

STATES = {4: "succeeded", 5: "canceled", 6: "aborted"}
JTC = "joint_trajectory_controller/JointTrajectoryController"


class Client:
    def __init__(self, graph, kind, name):
        self.graph, self.client, self.feedback = graph, ActionClient(graph.node, kind, name), []
        graph.until(self.client.server_is_ready, name)
        graph.settle()

    def wait(self, future):
        self.graph.until(future.done, "an action's answer")
        return future.result()

    def send(self, request):
        return self.wait(
            self.client.send_goal_async(request, lambda m: self.feedback.append(m.feedback))
        )

    def end(self, handle):
        answer = self.wait(handle.get_result_async())
        return STATES[answer.status], answer.result

    def code(self, handle):
        if not handle.accepted:
            return goals.REJECTED
        state, result = self.end(handle)
        return state, result.error_code


def towards(positions, time_s=1):
    return goals.request(**goals.goal((time_s, positions)))


@pytest.fixture
def rig(tmp_path):
    """Imports the slide and the hinge, with a wheel beside them, under these controllers."""

    def make(**controllers):
        interfaces = {"slide": "position", "hinge": "position", "wheel": "velocity"}
        hardware = "".join(
            f'<joint name="{j}"><command_interface name="{i}"/></joint>'
            for j, i in interfaces.items()
        )
        wheel = goals.link("wheel", 1, 0.1) + goals.joint("wheel", "continuous", "world", (0, 1, 1))
        (tmp_path / "r.urdf").write_text(
            f'<robot name="r">{goals.URDF}{wheel}<ros2_control>{hardware}</ros2_control></robot>'
        )
        controllers["states"] = {"type": "joint_state_broadcaster/JointStateBroadcaster"}
        nodes = {name: {"ros__parameters": values} for name, values in controllers.items()}
        options = "--controllers", write_yaml(tmp_path / "c.yaml", nodes), "--out", tmp_path
        cli("import", "--robot", tmp_path / "r.urdf", *options)
        return {
            "manifest_path": tmp_path / "simulation.yaml",
            "ros_config_path": tmp_path / "ros.yaml",
        }

    return make


def trajectories(kind=JTC):
    return {
        "type": kind,
        "joints": goals.JOINTS,
        "command_interfaces": ["position"],
        "state_interfaces": ["position", "velocity"],
    }


@pytest.mark.parametrize("whose", ["ours", "real"])
def test_each_goal_gets_the_same_answer_from_ours_and_from_the_real_one(
    graph, start_node, processes, rig, tmp_path, whose
):
    spinner = "velocity_controllers/JointGroupVelocityController"
    if whose == "ours":
        start_node(**rig(arm=trajectories(), spinner={"type": spinner, "joints": ["wheel"]}))
    else:  # They are imported as a user's own, and then given their real types.
        share_of("joint_state_topic_hardware_interface")
        start_node(**rig(arm=trajectories("own/A"), spinner={"type": "own/B", "joints": ["wheel"]}))
        text = (path := tmp_path / "control.yaml").read_text()
        path.write_text(text.replace("own/A", JTC).replace("own/B", spinner))
        manager = processes.start("ros2", "launch", tmp_path / "control.launch.xml")
        manager.wait_for_output("process has finished cleanly")
    arm, states = (
        Client(graph, action.FollowJointTrajectory, "arm/follow_joint_trajectory"),
        graph.listen(JointState, "joint_states"),
    )
    wheel = graph.publisher(Float64MultiArray, "spinner/commands")
    graph.keep_sending(
        wheel,
        Float64MultiArray(data=[2.0]),
        lambda: states and states[-1].velocity[2] == approx(2, abs=0.01),
    )
    found = {}
    for name, (keys, _) in goals.GOALS.items():
        assert arm.code(arm.send(towards([0, 0], 0.1))) == goals.SUCCEEDED
        graph.until(lambda: list(states[-1].position[:2]) == approx([0, 0], abs=1e-3))
        found[name] = arm.code(arm.send(goals.request(**keys)))
    assert found == {name: answer for name, (_, answer) in goals.GOALS.items()}
    first, second = arm.send(towards([0.3, 1], 100)), arm.send(towards([0, 0], 100))
    if whose == "ours":
        assert arm.code(first) == ("canceled", 0)
    # The real one may answer a replaced goal only when the next one has run a cycle, and ends.
    arm.feedback.clear()
    graph.until(lambda: len(arm.feedback) > 3)
    assert arm.wait(second.cancel_goal_async()).goals_canceling
    assert [arm.code(first), arm.code(second)] == [("canceled", 0)] * 2


def test_a_long_goal_gives_feedback_blocks_nothing_and_ends_with_its_episode(
    graph, start_node, rig
):
    node = start_node(**rig(arm=trajectories()))
    arm = Client(graph, action.FollowJointTrajectory, "arm/follow_joint_trajectory")
    states, handle = (
        graph.listen(JointTrajectoryControllerState, "arm/controller_state"),
        arm.send(towards([0.4, 0], 100)),
    )
    graph.until(lambda: len(arm.feedback) > 5 and states[-1].reference.positions[0] > 0)
    last = arm.feedback[-1]
    since_s = last.desired.time_from_start.sec + last.desired.time_from_start.nanosec / 1e9
    assert (last.joint_names, last.desired.positions[0]) == (
        goals.JOINTS,
        approx(0.004 * since_s, abs=1e-5),
    )
    assert last.error.positions[0] == last.desired.positions[0] - last.actual.positions[0]
    assert graph.call("pause").success
    waiting = arm.send(towards([0, 0]))
    assert graph.call("reset").success
    for each in (handle, waiting):
        state, result = arm.end(each)
        assert (state, result.error_string) == ("aborted", "the simulation was reset")
    answer = arm.send(towards([0, 0])).get_result_async()
    graph.call("step")
    node.finish(2)
    assert arm.wait(answer).result.error_string == "the simulation has ended"


def test_a_gripper_follows_its_client_s_action(graph, start_node, tmp_path):
    keys = read_yaml(CONFIG / "arm/simulation.yaml") | {"inputs": [], "expect": []}
    keys["robots"][0]["path"] = str(CONFIG / "arm/arm.urdf.xacro")
    start_node(write_yaml(tmp_path / "s.yaml", keys))
    hand = Client(graph, action.ParallelGripperCommand, "hand/gripper_cmd")
    request = action.ParallelGripperCommand.Goal
    assert not hand.send(request()).accepted
    state, result = hand.end(hand.send(request(command=JointState(position=[-0.02]))))
    assert (state, result.stalled, result.reached_goal) == ("succeeded", True, False)
    assert list(result.state.position) == approx([0], abs=1e-3)
    hand.client.destroy()
    del hand
    gc.collect()
    graph.settle()  # A process can hold one type for each name, until its executor lets go.
    hand = Client(graph, action.GripperCommand, "hand/gripper_cmd")
    state, result = hand.end(
        hand.send(action.GripperCommand.Goal(command=GripperCommand(position=0.04)))
    )
    assert (state, result.reached_goal, result.position) == (
        "succeeded",
        True,
        approx(0.03, abs=1e-3),
    )


CLIENT = """
import sys, rclpy
from rclpy.action import ActionClient
from control_msgs.action import FollowJointTrajectory
import goals
rclpy.init(args=["--ros-args", "-p", "use_sim_time:=true"])
node = rclpy.create_node("client")
client = ActionClient(node, FollowJointTrajectory, "arm/follow_joint_trajectory")
client.wait_for_server()
while node.get_clock().now().nanoseconds < 1e8:
    rclpy.spin_once(node)
for turn in range(100):
    sent = client.send_goal_async(goals.request(**goals.goal((0.1, [0, turn % 2 / 10]))))
    rclpy.spin_until_future_complete(node, sent)
    rclpy.spin_until_future_complete(node, sent.result().get_result_async())
"""


def test_goals_that_follow_results_repeat_under_settle(rig, tmp_path):
    files = rig(arm=trajectories())
    write_yaml(path := files["manifest_path"], read_yaml(path) | {"runtime": {"settle": True}})
    command = shlex.join(
        ["env", f"PYTHONPATH={os.pathsep.join(sys.path)}", sys.executable, "-c", CLIENT]
    )
    options = "--ros-config", files["ros_config_path"], "--duration", 2, "--launch", command
    for name in "ab":
        printed = cli("run", path, *options, "--trace", tmp_path / f"{name}.mcap")
        assert "the run is repeatable" in printed
        assert int(printed.partition("arm: ")[2].split()[0]) > 100 + 2 * 15
    assert "identical" in cli("trace", "diff", tmp_path / "a.mcap", tmp_path / "b.mcap")


def reach(model, start, point):
    """The Panda's joints that put its fingertips at a point, from above."""
    data, hand = mujoco.MjData(model), model.body("panda/panda_hand").id
    data.qpos[:7], moves = start, np.zeros((6, model.nv))
    for _ in range(100):
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        axes = data.xmat[hand].reshape(3, 3)
        tips = data.xpos[hand] + 0.103 * axes[:, 2]
        mujoco.mj_jac(model, data, moves[:3], moves[3:], tips, hand)
        turn = np.cross(axes.T, np.diag([1, -1, -1])).sum(axis=0) / 2
        data.qpos[:7] += 0.3 * np.linalg.pinv(moves[:, :7]) @ [*(point - tips), *turn]
    return data.qpos[:7].tolist()


@pytest.mark.parametrize("seed", range(sized(2, 5)))
def test_moveit_s_panda_moves_a_box(graph, start_node, tmp_path, seed):
    folder = f"{share_of('moveit_resources_panda_moveit_config')}/config"
    options = "--controllers", f"{folder}/ros2_controllers.yaml", "--out", tmp_path
    cli("import", "--robot", f"{folder}/panda.urdf.xacro", *options)
    keys, random = read_yaml(path := tmp_path / "simulation.yaml"), np.random.default_rng(seed)
    pick, place = (random.uniform([0.35, y, 0.025], [0.6, y + 0.2, 0.025]) for y in (-0.3, 0.1))
    keys["robots"][0]["base"] = "fixed"
    box = {"box_m": [0.04, 0.04, 0.05], "mass_kg": random.uniform(0.1, 0.5)}
    keys["objects"] = [{"id": "box", "pose": {"xyz_m": pick.tolist()}, **box}]
    keys["devices"].append(device("truth", "body_odometry", frame="box", rate_hz=10))
    write_yaml(path, keys)
    write_yaml(tmp_path / "ros.yaml", read_yaml(tmp_path / "ros.yaml") | {"default_bridges": True})
    trace, model = tmp_path / "t.mcap", load_plan(path).model
    node = start_node(
        path, ros_config_path=tmp_path / "ros.yaml", trace_path=trace, realtime_factor=3.0
    )
    arm = Client(
        graph, action.FollowJointTrajectory, "panda_arm_controller/follow_joint_trajectory"
    )
    hand, boxes = (
        Client(graph, action.GripperCommand, "panda_hand_controller/gripper_cmd"),
        graph.listen(Odometry, "odom"),
    )
    names, ready = (
        [f"panda_joint{n + 1}" for n in range(7)],
        [0, -0.785, 0, -2.356, 0, 1.571, 0.785],
    )

    def go(point, up_m, time_s=1.5):
        end = time_s, reach(model, ready, np.add(point, [0, 0, up_m])), [0] * 7
        return arm.send(
            goals.request(
                **goals.goal(end, joints=names, goal_tolerance=dict.fromkeys(names, 0.002))
            )
        )

    def grip(position):
        command = GripperCommand(position=position, max_effort=20.0)
        return hand.end(hand.send(action.GripperCommand.Goal(command=command)))[1]

    arm.wait((mistake := go(place, 0.3, 30)).cancel_goal_async())
    assert (arm.code(mistake), grip(0.04).reached_goal) == (("canceled", 0), True)
    assert [arm.code(go(pick, up_m)) for up_m in (0.1, 0)] == [goals.SUCCEEDED] * 2
    assert grip(0.0).stalled
    assert [arm.code(go(*way)) for way in ((pick, 0.1), (place, 0.1), (place, 0))] == [
        goals.SUCCEEDED
    ] * 3
    assert (grip(0.04).reached_goal, arm.code(go(place, 0.1))) == (True, goals.SUCCEEDED)
    end = boxes[-1].pose.pose.position
    print(f"off by {1000 * (off_m := np.linalg.norm(place - [end.x, end.y, end.z])):.2f} mm")
    assert off_m < 0.005
    node.finish(2)
    assert "identical" in cli("replay", trace)
