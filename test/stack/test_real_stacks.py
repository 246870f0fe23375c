"""Nav2, robot_localization and ros2_control, unchanged, in virtual time."""

import sys
from pathlib import Path

import pytest

from support import CONFIG, IS_RELEASE, cli, device, read_yaml, share_of, sized, write_yaml

pytest.importorskip("launch_ros")
pytestmark = pytest.mark.timeout(3600)
ROVER = CONFIG / "demo/rover.urdf"
DRIVER = f"{sys.executable} {CONFIG}/stack/driver.py --ros-args -p use_sim_time:=true"
WHEELS = ["left_wheel_joint", "right_wheel_joint"]


def scenario(folder, keys, launch_file, duration_s, *options):
    """Gives the arguments of `run` and `sweep`."""
    (folder / "stack.launch.xml").write_text(f"<launch>{launch_file}</launch>")
    keys["robots"][0]["path"] = str(ROVER)
    launch = "--launch", f"ros2 launch {folder}/stack.launch.xml"
    path = write_yaml(folder / "s.yaml", keys)
    return path, "--duration", duration_s, "--until-met", *launch, *options


def expect(x_m, y_m, within_m, by_s):
    goal = {"frame": "base_footprint", "xyz_m": [x_m, y_m, 0], "within_m": within_m, "by_s": by_s}
    return [{"type": "fibril_sim/reaches", "config": goal}, {"type": "fibril_sim/no_collision"}]


def nav2(folder, composed=True):
    """A post that its map lacks stands between the rover and its goal."""
    hall = CONFIG / "warehouse/map.yaml"
    arguments = {"map": hall, "use_sim_time": "true", "use_composition": composed}
    sender = Path(__file__).with_name("programs") / "send_goal.py"
    launch_file = (
        f'<include file="{share_of("nav2_bringup")}/launch/bringup_launch.py">'
        + "".join(f'<arg name="{name}" value="{value}"/>' for name, value in arguments.items())
        + f'</include><executable cmd="{sys.executable} {sender} -5.5 -1.5"/>'
    )
    way = {"min_m": [-7, -2], "max_m": [-6.5, -1]}
    keys = read_yaml(CONFIG / "nav2/simulation.yaml") | {
        "model": {"map": str(hall)},
        "objects": [{"id": "post", "cylinder_m": [0.1, 1], "region": way}],
        "expect": expect(-5.5, -1.5, 0.5, 60),
    }
    return scenario(folder, keys, launch_file, 60, "--ros-config", CONFIG / "nav2/amcl.ros.yaml")


def nav2_as_processes(folder):
    return nav2(folder, composed=False)


def yard_keys():
    keys = read_yaml(CONFIG / "nav2/simulation.yaml") | {"model": {}}
    keys["robots"] = [{"id": "rover", "pose": {"rpy_deg": [0, 0, 0]}}]
    way = {"min_m": [1.2, 0.3], "max_m": [1.6, 0.6]}
    keys["objects"] = [{"id": "post", "cylinder_m": [0.1, 1], "region": way}]
    return keys | {"expect": expect(2, 0, 0.6, 10)}


def robot_localization(folder):
    share_of("robot_localization")
    launch_file = (
        '<node pkg="robot_localization" exec="ekf_node" name="ekf_filter_node">'
        f'<param from="{CONFIG}/nav2/ekf.yaml"/></node>'
        f'<executable cmd="{DRIVER} -r odom:=odometry/filtered"/>'
    )
    return scenario(
        folder, yard_keys(), launch_file, 10, "--ros-config", CONFIG / "nav2/ekf.ros.yaml"
    )


def ros2_control(folder):
    """The real `controller_manager` and its differential drive command our wheels over topics."""
    share_of("topic_based_ros2_control")
    interfaces = '<command_interface name="velocity"/>' + "".join(
        f'<state_interface name="{name}"/>' for name in ("position", "velocity")
    )
    hardware = (
        '<ros2_control name="base" type="system"><hardware>'
        "<plugin>topic_based_ros2_control/TopicBasedSystem</plugin>"
        '<param name="joint_commands_topic">/wheels/command</param>'
        '<param name="joint_states_topic">/wheels/state</param>'
        '<param name="trigger_joint_command_threshold">-1</param></hardware>'
        + "".join(f'<joint name="{name}">{interfaces}</joint>' for name in WHEELS)
    )
    urdf = folder / "rover.urdf"
    urdf.write_text(ROVER.read_text().replace("</robot>", f"{hardware}</ros2_control></robot>"))
    manager = {"update_rate": 100, "drive": {"type": "diff_drive_controller/DiffDriveController"}}
    drive = {"left_wheel_names": WHEELS[:1], "right_wheel_names": WHEELS[1:]}
    drive |= {"wheel_separation": 0.3, "wheel_radius": 0.06}
    parameters = {"controller_manager": manager, "drive": drive}
    path = write_yaml(folder / "c.yaml", {k: {"ros__parameters": v} for k, v in parameters.items()})
    ahead = "'{header: auto, twist: {linear: {x: 0.5}}}'"
    launch_file = (
        '<set_parameter name="use_sim_time" value="true"/>'
        f'<node pkg="robot_state_publisher" exec="robot_state_publisher" args="{urdf}"/>'
        f'<node pkg="controller_manager" exec="ros2_control_node"><param from="{path}"/></node>'
        f'<node pkg="controller_manager" exec="spawner" args="drive --param-file {path}"/>'
        f'<executable cmd="ros2 topic pub -s -r 10 -p 100 /drive/cmd_vel geometry_msgs/msg/TwistStamped {ahead}"/>'
    )
    keys = yard_keys() | {
        "devices": [
            device("wheels", "joint_drive", joints=WHEELS, mode="velocity"),
            device("state", "joint_state", joints=WHEELS, rate_hz=100),
        ]
    }
    bridges = [
        {
            "id": "in",
            "type": "fibril_sim/joint_command",
            "config": {"device": "wheels", "topic": "wheels/command"},
        },
        {
            "id": "out",
            "type": "fibril_sim/joint_state",
            "config": {"device": "state", "topic": "wheels/state"},
        },
    ]
    ros_config = write_yaml(
        folder / "ros.yaml", {"version": 1, "bridges": bridges, "publish_description": False}
    )
    return scenario(folder, keys, launch_file, 10, "--ros-config", ros_config)


STACKS = [nav2, nav2_as_processes, robot_localization, ros2_control]


@pytest.mark.parametrize("stack", STACKS)
def test_one_seed_repeats_alone_and_beside_busy_processes(stack, processes, tmp_path):
    run = "run", *stack(tmp_path), "--repeat", sized(1, 5)
    for name in ("quiet", "busy"):
        printed = cli(*run, "--trace", tmp_path / f"{name}.mcap", timeout=1800)
        print(printed[-1500:])
        assert "the run is repeatable" in printed
        for _ in range(4 if IS_RELEASE and name == "quiet" else 0):
            processes.python("while True: pass")
    assert "identical" in cli("trace", "diff", tmp_path / "quiet.mcap", tmp_path / "busy.mcap")


@pytest.mark.parametrize("stack", [nav2, robot_localization, ros2_control])
def test_no_seed_gives_a_false_failure(stack, tmp_path):
    seeds = sized(2, 20)
    printed = cli(
        "sweep", *stack(tmp_path), "--seeds", seeds, "--out", tmp_path / "out", timeout=3000
    )
    assert f"{seeds} of {seeds} runs passed" in printed
    assert "may not repeat" not in printed
