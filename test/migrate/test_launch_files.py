"""Launch files that were written for Gazebo, unchanged, under the real `ros2 launch`."""

import signal
import subprocess
import sys

import pytest

from scenarios import rows
from support import CONFIG, cli, read_bag, share_of, write_yaml

pytest.importorskip("launch_ros")
pytestmark = pytest.mark.timeout(1800)
EXAMPLE = CONFIG / "gazebo"
TB3 = "ros2 launch nav2_bringup tb3_simulation_launch.py use_rviz:=False"


def launch(processes, *words):
    process = processes.start(sys.executable, "-m", "fibril_sim_py.cli.main", "launch", *words)
    process.wait_for_output("the simulation is running")
    return process


def drive(graph, command_topic, message, odometry_topic, x_m):
    from nav_msgs.msg import Odometry

    heard = graph.listen(Odometry, odometry_topic)
    publisher = graph.node.create_publisher(type(message), command_topic, 10)
    graph.keep_sending(publisher, message, lambda: heard and heard[-1].pose.pose.position.x > x_m)


def test_the_launch_actions_of_ros_gz_have_stand_ins(graph, processes, tmp_path):
    from geometry_msgs.msg import Twist, Vector3

    (path := tmp_path / "sim.launch.xml").write_text(f"""<launch>
      <gz_server world_sdf_file="{EXAMPLE}/yard.sdf" use_composition="True"/>
      <gz_spawn_model file="{EXAMPLE}/rover.urdf.xacro" entity_name="rover" x="1.0"/>
      <ros_gz_bridge bridge_name="bridge" config_file="{EXAMPLE}/bridge.yaml"/></launch>""")
    process = launch(processes, path, "--trace", tmp_path / "t.mcap")
    drive(graph, "cmd_vel", Twist(linear=Vector3(x=0.5)), "odom", 0.2)
    assert process.finish(signal.SIGINT).count('lost: sensor "barometer"') == 1
    assert "identical" in cli("replay", tmp_path / "t.mcap")


def test_the_real_spawners_start_a_base_and_ros2_control_stops_it(graph, processes, tmp_path):
    from geometry_msgs.msg import TwistStamped

    share_of("gz_ros2_control_demos")
    name, ahead = "diff_drive_base_controller", TwistStamped()
    ahead.twist.linear.x = 0.3
    demo = "gz_ros2_control_demos", "diff_drive_example.launch.py"
    process = launch(processes, *demo, "--trace", tmp_path / "t.mcap")
    drive(graph, f"{name}/cmd_vel", ahead, f"{name}/odom", 0.2)
    subprocess.run(["ros2", "control", "set_controller_state", name, "inactive"], check=True)
    assert "inactive" in subprocess.check_output(["ros2", "control", "list_controllers"], text=True)
    process.finish(signal.SIGINT)
    assert "deactivate" in cli("trace", "info", tmp_path / "t.mcap")
    assert "identical" in cli("replay", tmp_path / "t.mcap")


def test_a_trajectory_demo_follows_a_goal_with_no_world_in_the_manifest(tmp_path):
    share_of("gz_ros2_control_demos")
    point = {"positions": [-0.5], "time_from_start": {"sec": 1}}
    step = {
        "action": "/joint_trajectory_controller/follow_joint_trajectory",
        "type": "control_msgs/action/FollowJointTrajectory",
        "goal": {"trajectory": {"joint_names": ["slider_to_cart"], "points": [point]}},
    }
    path = write_yaml(tmp_path / "s.yaml", {"mission": [{"wait_s": 2}, step]})
    demo = "ros2 launch gz_ros2_control_demos cart_example_position.launch.py"
    cli("run", path, "--duration", 20, "--until-met", "--bag", tmp_path / "bag", "--launch", demo)
    last = read_bag(tmp_path / "bag")["/joint_states"][-1][2]
    assert last.position[0] == pytest.approx(-0.5, abs=0.01)


def test_nav2s_own_simulation_is_swept_and_a_seed_repeats(tmp_path):
    share_of("nav2_minimal_tb3_sim")
    way = {"min_m": [-1.4, -1.1], "max_m": [-1.3, -1]}
    keys = {
        "objects": [{"id": "post", "cylinder_m": [0.05, 0.5], "region": way}],
        "mission": [{"navigate_to": {"xyz_m": [-0.5, -0.5]}, "within_s": 40}],
    }
    given = write_yaml(tmp_path / "s.yaml", keys), "--duration", 60, "--until-met", "--launch", TB3
    swept = cli(
        "sweep", *given, "--seeds", 2, "--keep-traces", "--out", tmp_path / "o", timeout=900
    )
    assert "2 of 2 runs passed" in swept
    cli("run", *given, "--trace", tmp_path / "t.mcap", timeout=900)
    first = tmp_path / "o" / rows(tmp_path / "o")[0]["trace"]
    assert "identical" in cli("trace", "diff", first, tmp_path / "t.mcap")


def test_a_launch_that_asks_for_what_we_lack_ends_and_says_what(domain, tmp_path):
    (path := tmp_path / "a.launch.xml").write_text(
        '<launch><executable cmd="gz sim shapes.sdf"/></launch>'
    )
    assert 'there is no world "shapes.sdf"' in cli("launch", path, status=2)
