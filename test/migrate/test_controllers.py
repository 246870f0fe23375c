"""`import --controllers`. Topics and their meaning are those of ros2_controllers."""

import math
import xml.etree.ElementTree as ET
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from sdf import box, joint, link, model, tags, write_sdf

from fibril_sim_py import (
    BadInputError,
    JointCommand,
    JointTrajectory,
    TrajectoryPoint,
    TwistCommand,
)
from fibril_sim_py.messages.config import read_ros_config
from fibril_sim_py.messages.wiring import Wiring
from fibril_sim_py.migrate.importer import import_project
from fibril_sim_py.migrate.sources import Robot, Sources
from fibril_sim_py.model.load_robot import expanded
from fibril_sim_py.model.resources.resolver import Resolver

from support import (
    CONFIG,
    CORPUS,
    advance,
    cli,
    device,
    instance_of,
    needs_corpus,
    read_yaml,
    samples,
    write_yaml,
)

DEMOS = CORPUS / "gazebo/ros2_control_demos/gz_ros2_control_demos/urdf"
ARM = CONFIG / "arm/arm.urdf.xacro"


def imported(folder, robot, *options):
    printed = cli("import", "--robot", robot, "--out", folder / "sim", "--overwrite", *options)
    instance = instance_of(folder / "sim/simulation.yaml")
    wiring = Wiring(instance.plan, read_ros_config(folder / "sim/ros.yaml"))
    return SimpleNamespace(
        printed=printed,
        instance=instance,
        takes={i.channel.topic: i.device for i in wiring.ingress},
        sends={channel.topic: name for channel, name in wiring.sources.items()},
        configs={
            d["id"]: d["config"]
            for d in read_yaml(folder / "sim/simulation.yaml").get("devices", ())
        },
    )


def controllers(folder, **by_name):
    nodes = {name: {"ros__parameters": values} for name, values in by_name.items()}
    return "--controllers", write_yaml(folder / "controllers.yaml", nodes)


def joints_after(sim, seconds):
    return samples(advance(sim.instance, seconds), sim.sends["joint_states"])


def drive(sim, topic, odometry, twist, seconds):
    outputs = []
    for _ in range(round(seconds * 20)):
        sim.instance.enqueue(sim.takes[topic], twist)
        outputs += advance(sim.instance, 0.05)
    return samples(outputs, odometry)[-1]


@pytest.mark.release(but=1)
@pytest.mark.slow(but=1)
@needs_corpus
@pytest.mark.parametrize(
    ("name", "topic", "odometry", "speed_mps", "turn_radps"),
    [
        ("diff", "diff_drive_base_controller/cmd_vel", "odom", 0.1, 0.1),
        ("ackermann", "ackermann_steering_controller/reference", "odometry", 0.5, 0.3),
        ("tricycle", "tricycle_controller/cmd_vel", "odom", 0.2, 0.1),
    ],
)
def test_a_demo_s_base_obeys_its_example(tmp_path, name, topic, odometry, speed_mps, turn_radps):
    sim = imported(tmp_path, DEMOS / f"test_{name}_drive.xacro.urdf")
    assert f"{topic.partition('/')[0]}/{odometry}" in sim.sends
    keys = read_yaml(path := tmp_path / "sim/simulation.yaml")
    frame = "chassis" if name == "diff" else "base_link"
    keys["devices"].append(device("truth", "body_odometry", frame=frame, rate_hz=20))
    sim.instance = instance_of(write_yaml(path, keys))
    found = drive(sim, topic, "truth", TwistCommand(speed_mps, 0, turn_radps), 5)
    assert found.linear_velocity_mps[0] == approx(speed_mps, rel=0.03)
    assert found.angular_velocity_radps[2] == approx(turn_radps, rel=0.03)


@pytest.mark.release(but=2)
@pytest.mark.slow(but=2)
@needs_corpus
@pytest.mark.parametrize(
    ("name", "controller", "start", "row", "told", "expected"),
    [
        ("cart_velocity", "velocity", 0, "velocities", [1, -1, 0], [1, -1, 0]),
        ("cart_effort", "effort", 1, "efforts", [100, -200, 0], [100, -200, 0]),
        ("pendulum_effort", "effort", 1, "efforts", [100, -200, 0], [100, -200, 0]),
        (
            "gripper_mimic_joint_position",
            "gripper",
            0.15,
            "positions",
            [0.38, 0.19, 0],
            [0.38, 0.19, 0],
        ),
        (
            "gripper_mimic_joint_effort",
            "gripper",
            0.15,
            "efforts",
            [0.38, 0.19, 0],
            [0.38, 0.19, 0],
        ),
    ],
)
def test_a_demo_s_joint_obeys_its_example(tmp_path, name, controller, start, row, told, expected):
    sim = imported(tmp_path, DEMOS / f"test_{name}.xacro.urdf")
    (first,) = joints_after(sim, 0.01)
    assert first.positions[0] == approx(start, abs=1e-3)
    for value, wanted in zip(told, expected, strict=True):
        sim.instance.enqueue(
            sim.takes[f"{controller}_controller/commands"], JointCommand({first.names[0]: value})
        )
        assert getattr(joints_after(sim, 1)[-1], row)[0] == approx(wanted, abs=0.002)


@needs_corpus
@pytest.mark.parametrize("name", ["cart", "pendulum"])
def test_a_demo_s_trajectory_is_followed(tmp_path, name):
    sim = imported(tmp_path, DEMOS / f"test_{name}_position.xacro.urdf")
    points = tuple(TrajectoryPoint(t, (x,)) for t, x in enumerate([5, -1, 1, 0]))
    controller = sim.takes["joint_trajectory_controller/joint_trajectory"]
    sim.instance.enqueue(controller, JointTrajectory(points, goal_time_tolerance_s=1, goal=1))
    outputs = advance(sim.instance, 5)
    assert [s.state for s in samples(outputs, controller) if hasattr(s, "state")] == [
        "accepted",
        "succeeded",
    ]
    path = [state.positions[0] for state in samples(outputs, sim.sends["joint_states"])]
    assert [path[199], path[299], path[-1]] == approx([1, 0, 0], abs=0.02)


def test_an_arm_keeps_its_names_its_tolerances_and_its_start(tmp_path):
    sim = imported(tmp_path, ARM, "--controllers", CONFIG / "arm/controllers.yaml")
    assert "0 lost" in sim.printed
    assert [*sim.takes] == ["arm_controller/joint_trajectory", "hand_controller/command"]
    constraints = {"goal_time": 0.5, "shoulder": {"trajectory": 0.05, "goal": 0.01}}
    assert sim.configs["arm_controller"]["constraints"] == constraints
    assert sim.configs["hand_controller"]["default_effort"] == 20
    assert joints_after(sim, 1)[-1].positions == approx((0, 0.2, 1.5, 1.44, 0.04), abs=1e-4)


def test_of_two_controllers_for_one_joint_one_starts_inactive(tmp_path):
    options = controllers(
        tmp_path,
        fast={"type": "velocity_controllers/JointGroupVelocityController", "joints": ["waist"]},
        path={"type": "joint_trajectory_controller/JointTrajectoryController", "joints": ["waist"]},
        hand={
            "type": "position_controllers/JointGroupPositionController",
            "joints": ["left_finger_joint"],
        },
    )
    sim = imported(tmp_path, ARM, *options)
    assert '"path" has joint "waist"' in sim.printed
    assert [*sim.takes] == ["path/joint_trajectory", "fast/commands", "hand/commands"]
    assert [d.id for d in sim.instance.plan.devices if d.active is False] == ["fast", "held"]
    assert [*imported(tmp_path, ARM, *options, "--without", "path").takes] == [
        "fast/commands",
        "hand/commands",
    ]


def test_a_base_gets_its_limits_its_namespace_and_its_timeout(tmp_path):
    base = {"left_wheel_names": ["left_wheel_joint"], "right_wheel_names": ["right_wheel_joint"]}
    base |= {"linear": {"x.max_velocity": 0.25}, "angular.z.max_velocity": math.nan}
    base |= {"cmd_vel_timeout": 2, "base_frame_id": "base_footprint", "a_new_key": 1}
    kinds = {"base": {"type": "diff_drive_controller/DiffDriveController"}}
    nodes = {
        "/r1/controller_manager": {"ros__parameters": kinds},
        "/**": {"base": {"ros__parameters": base}},
    }
    path = write_yaml(tmp_path / "c.yaml", nodes)
    sim = imported(tmp_path, CONFIG / "demo/rover.urdf", "--controllers", path)
    assert "left out: a_new_key" in sim.printed
    assert read_yaml(tmp_path / "sim/ros.yaml")["bridges"][1]["config"]["frame_id"] == "r1/odom"
    sim.instance.enqueue(sim.takes["r1/base/cmd_vel"], TwistCommand(1))
    speeds = [
        s.linear_velocity_mps[0]
        for s in samples(advance(sim.instance, 3), sim.sends["r1/base/odom"])
    ]
    assert (speeds[90], speeds[-1]) == (approx(0.25, rel=0.01), approx(0, abs=1e-3))


@needs_corpus
def test_a_mecanum_base_goes_sideways(tmp_path):
    (robot,) = (CORPUS / "urdf/linorobot2_mecanum").rglob("mecanum.urdf.xacro")
    corners = [f"{end}_{side}_wheel" for end in ("front", "rear") for side in ("left", "right")]
    base = {f"{corner}_command_joint_name": f"{corner}_joint" for corner in corners}
    base["type"] = "mecanum_drive_controller/MecanumDriveController"
    (bare := tmp_path / "bare.urdf").write_text(without_gazebo(robot))
    sim = imported(tmp_path, bare, *controllers(tmp_path, base=base))
    found = drive(sim, "base/reference", sim.sends["base/odometry"], TwistCommand(0, 0.2), 2)
    assert found.linear_velocity_mps == approx((0, 0.2, 0), abs=0.005)


def without_gazebo(path):

    robot = ET.fromstring(expanded(path, Resolver(), {})[0])
    robot[:] = [child for child in robot if child.tag != "gazebo"]
    return ET.tostring(robot, encoding="unicode")


def test_a_controller_of_one_s_own_gets_the_real_manager_s_set_up(tmp_path):
    own = {"type": "mine/Mine", "joints": ["waist", "elbow"], "gain": 2.0, "mode": "only"}
    sim = imported(tmp_path, ARM, *controllers(tmp_path, mine=own))
    assert sim.configs["mine_position"]["joints"] == ["waist", "elbow"]
    first, watched = ET.parse(tmp_path / "sim/control.urdf").findall("ros2_control")
    topics = {p.get("name"): p.text.lstrip("/") for p in first.findall("hardware/param")}
    assert sim.takes[topics["joint_commands_topic"]] == "mine_position"
    assert topics["joint_states_topic"] in sim.sends
    assert [j.get("name") for j in watched.findall("joint")] == [
        "shoulder",
        "wrist",
        "left_finger_joint",
    ]
    kept = read_yaml(tmp_path / "sim/control.yaml")["/**/mine"]["ros__parameters"]
    assert (repr(kept["gain"]), kept["mode"], kept["use_sim_time"]) == ("2.0", "only", True)


@pytest.mark.release
def test_any_values_give_a_report_or_one_clear_line(tmp_path):
    (arm := tmp_path / "arm.urdf").write_text(expanded(ARM, Resolver(), {})[0])
    random, odd = (
        np.random.default_rng(0),
        [None, "", "x", -1, 1e400, 10**400, True, [], [[1]], [{"a": 1}], {"a": {}}],
    )
    good = Sources(robots=[Robot(arm, controllers=[CONFIG / "arm/controllers.yaml"])])
    assert "simulation.yaml" in import_project(good, tmp_path).files
    for _ in range(40):
        data = read_yaml(CONFIG / "arm/controllers.yaml")
        values = data[random.choice([*data])]["ros__parameters"]
        values[str(random.choice([*values]))] = odd[random.integers(len(odd))]
        sources = Sources(robots=[Robot(arm, controllers=[write_yaml(tmp_path / "c.yaml", data)])])
        try:
            assert "simulation.yaml" in import_project(sources, tmp_path).files
        except BadInputError as error:
            assert "\n" not in str(error)
    options = "--robot", ARM, "--out", tmp_path / "sim", "--controllers"
    assert "no ros__parameters" in cli("import", *options, CONFIG / "arm/simulation.yaml", status=2)


def test_a_file_may_repeat_its_wildcard_and_use_its_launch_file_s_variables(tmp_path):
    (path := tmp_path / "c.yaml").write_text(
        """
/**:
  controller_manager:
    ros__parameters:
      turn: {type: position_controllers/JointGroupPositionController}
      chained: {type: position_controllers/JointGroupPositionController}
      forgotten: {type: position_controllers/JointGroupPositionController}
      io: {type: vendor/PinBroadcaster}
/**:
  turn: {ros__parameters: {joints: [$(var prefix)st]}}
  chained: {ros__parameters: {joints: [pid/elbow]}}
"""
    )
    assert "pass --xacro-arg prefix:=" in imported(tmp_path, ARM, "--controllers", path).printed
    sim = imported(tmp_path, ARM, "--controllers", path, "--xacro-arg", "prefix:=wai")
    assert (sim.configs["turn"]["joints"], [*sim.configs]) == (["waist"], ["turn", "held"])
    for reason in ("do not chain", "no file has parameters", "names no joint"):
        assert reason in sim.printed
    assert "warning" not in sim.printed


def test_a_base_whose_sides_are_misnamed_still_drives_forwards(tmp_path):
    base = {"left_wheel_names": ["right_wheel_joint"], "right_wheel_names": ["left_wheel_joint"]}
    base["type"] = "diff_drive_controller/DiffDriveController"
    states = {"type": "joint_state_broadcaster/JointStateBroadcaster"}
    sim = imported(
        tmp_path, CONFIG / "demo/rover.urdf", *controllers(tmp_path, base=base, states=states)
    )
    assert "sides are swapped" in sim.printed
    sim.instance.enqueue("base", TwistCommand(0.2))
    last = joints_after(sim, 0.4)[-1]
    assert last.velocities[last.names.index("left_wheel_joint")] > 1


def test_a_start_just_past_a_limit_and_the_limits_of_a_gripper_are_noted(tmp_path):
    mass = '<inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1"/></inertial>'
    (robot := tmp_path / "hand.urdf").write_text(f"""<robot name="hand">
      <link name="palm">{mass}</link><link name="finger">{mass}</link>
      <joint name="j" type="revolute"><parent link="palm"/><child link="finger"/>
        <limit lower="-1.57" upper="1.57" effort="1" velocity="1"/></joint>
      <link name="wrist">{mass}</link>
      <joint name="k" type="continuous"><parent link="palm"/><child link="wrist"/></joint>
      <ros2_control name="c"><joint name="k"><command_interface name="position"/></joint><joint name="j">
        <command_interface name="position"><param name="max">0.5</param></command_interface>
        <state_interface name="position"><param name="initial_value">1.5708</param></state_interface>
      </joint></ros2_control></robot>""")
    kinds = {
        "hand": {"type": "position_controllers/GripperActionController"},
        "enforce_command_limits": True,
        "typo": {"type": "position_controllers/JointGrupPositionController"},
    }
    sim = imported(
        tmp_path, robot, *controllers(tmp_path, controller_manager=kinds, hand={"joint": "j"})
    )
    assert read_yaml(tmp_path / "sim/simulation.yaml")["robots"][0]["initial_joints"] == {"j": 1.57}
    for note in ("starts at its limit", "the min and max of its", "is its type misspelt"):
        assert note in sim.printed


def test_a_tricycle_keeps_to_the_limits_of_its_traction(tmp_path):
    tyre = tags(cylinder={"radius": 0.1, "length": 0.05})
    parts = [link("body", box("0.8 0.3 0.1"), pose="0 0 0.2 0 0 0", mass_kg=10)]
    parts += [link("fork", box("0.02 0.02 0.02"), pose="0.6 0 0.1 0 0 0", mass_kg=0.5)]
    parts += [joint("steer", "revolute", "body", "fork")]
    for name, above, place in (
        ("front", "fork", "0.6 0"),
        ("left", "body", "0 0.25"),
        ("right", "body", "0 -0.25"),
    ):
        parts += [link(f"{name}_wheel", tyre, pose=f"{place} 0.1 {-math.pi / 2} 0 0", mass_kg=1)]
        parts += [joint(name, "revolute", above, f"{name}_wheel")]
    robot = write_sdf(tmp_path / "trike.sdf", model("trike", *parts))
    base = {"type": "tricycle_controller/TricycleController", "wheel_radius": 0.1}
    base |= {"steering_joint_name": "steer", "traction_joint_name": "front"}
    base |= {"traction": {"max_velocity": 3.0, "max_acceleration": 20.0}}
    sim = imported(tmp_path, robot, *controllers(tmp_path, base=base))
    found = drive(sim, "base/cmd_vel", sim.sends["base/odom"], TwistCommand(1), 1)
    assert found.linear_velocity_mps[0] == approx(0.3, rel=0.03)
    assert sim.configs["base"]["max_accel_mps2"] == 2
