"""The launch files for Gazebo projects and for Nav2, with the real tools and the real stack."""

import math
import os
import signal

import pytest

from support import CONFIG, CORPUS, cli, needs_corpus, share_of

pytest.importorskip("launch_ros")
from geometry_msgs.msg import PoseWithCovarianceStamped, Twist
from nav_msgs.msg import Odometry
from sensor_msgs.msg import LaserScan

pytestmark = pytest.mark.timeout(600)
EXAMPLE = CONFIG / "gazebo"


def launch(processes, package, file, **arguments):
    share_of(package)
    return processes.start(
        "ros2", "launch", package, file, *(f"{k}:={v}" for k, v in arguments.items())
    )


def interrupt(process):
    os.killpg(process.pid, signal.SIGINT)
    process.wait(60)


def test_a_gazebo_project_starts_inside_the_users_launch_file(graph, processes, tmp_path):
    arguments = {"world": "yard.sdf", "robot": "rover.urdf.xacro", "bridge": "bridge.yaml"}
    lines = [f'<arg name="{name}" value="{EXAMPLE / file}"/>' for name, file in arguments.items()]
    lines += ['<arg name="x" value="-1"/>', f'<arg name="trace_path" value="{tmp_path}/run.mcap"/>']
    (tmp_path / "mine.launch.xml").write_text(
        '<launch><group><push_ros_namespace namespace="mine"/>'
        f'<include file="{share_of("fibril_sim_py")}/launch/gazebo.launch.py">{"".join(lines)}'
        "</include></group></launch>"
    )
    (temporary := tmp_path / "temporary").mkdir()
    process = processes.start(
        "ros2", "launch", tmp_path / "mine.launch.xml", env=os.environ | {"TMPDIR": str(temporary)}
    )
    scans, odometry = graph.listen(LaserScan, "mine/scan"), graph.listen(Odometry, "mine/odom")
    assert graph.until(lambda: scans)[0].ranges[180] == pytest.approx(3.9, abs=0.15)
    (ahead := Twist()).linear.x = 0.3
    graph.keep_sending(
        graph.publisher(Twist, "mine/cmd_vel"),
        ahead,
        lambda: odometry and odometry[-1].pose.pose.position.x > 0.2,
    )
    interrupt(process)
    assert "identical" in cli("replay", tmp_path / "run.mcap")
    assert not list(temporary.glob("fibril_sim_*"))


def test_a_project_that_cannot_be_imported_fails_the_launch(domain, processes):
    process = launch(processes, "fibril_sim_py", "gazebo.launch.py", world="absent.sdf")
    assert "absent.sdf does not exist" in process.finish(status=1)


class Navigator:
    def __init__(self, graph, stack, namespace=""):
        from nav2_msgs.action import NavigateToPose
        from rclpy.action import ActionClient

        self._graph, self._goal = graph, NavigateToPose.Goal
        self._client = ActionClient(graph.node, NavigateToPose, f"{namespace}/navigate_to_pose")
        graph.until(lambda: stack.output.count("Managed nodes are active") == 2, "Nav2")
        graph.until(self._client.server_is_ready)

    def go_to(self, x_m, y_m):
        goal = self._goal()
        goal.pose.header.frame_id, place = "map", goal.pose.pose.position
        place.x, place.y = float(x_m), float(y_m)
        self._graph.until((sent := self._client.send_goal_async(goal)).done)
        self._graph.until((ended := sent.result().get_result_async()).done, "the goal's end")
        assert ended.result().status == 4  # Succeeded.


def gap_m(odometry, x_m, y_m):
    return math.dist((odometry.pose.pose.position.x, odometry.pose.pose.position.y), (x_m, y_m))


@pytest.mark.parametrize(
    ("localization", "namespace"), [("amcl", ""), ("ekf", "/amr"), ("truth", "/amr")]
)
def test_nav2_takes_a_goal_at_once_and_after_a_reset(graph, processes, localization, namespace):
    share_of("nav2_bringup")
    share_of("robot_localization")
    arguments = {"localization": localization} | ({"namespace": namespace} if namespace else {})
    stack = launch(processes, "fibril_sim_py", "nav2.launch.py", **arguments)
    navigator = Navigator(graph, stack, namespace)
    truth = graph.listen(Odometry, f"{namespace}/ground_truth/odom")
    from std_srvs.srv import Trigger

    for _ in range(2):
        navigator.go_to(-5, -1.5)
        assert gap_m(truth[-1], -5, -1.5) < 0.5
        assert graph.call(f"{namespace}/fibril_simulation/reset", Trigger).success
        graph.until(lambda: all(gap_m(pose, -8, -1.5) < 0.1 for pose in truth[-100:]))
    footprint = f"{namespace}/local_costmap/published_footprint"
    assert "collision_monitor" in {
        e.node_name for e in graph.node.get_subscriptions_info_by_topic(footprint)
    }
    graph.node.set_parameters(
        [type(graph.node.get_parameter("use_sim_time"))("use_sim_time", value=True)]
    )
    doctor = processes.start("fibril-sim", "doctor", "--wait", 8)
    graph.until(lambda: doctor.poll() is not None)
    assert "no problems found" in doctor.finish()
    interrupt(stack)


@needs_corpus
def test_stock_nav2_drives_the_imported_turtlebot_to_three_goals(graph, processes, tmp_path):
    bringup, tb3 = share_of("nav2_bringup"), CORPUS / "gazebo/nav2_turtlebots/nav2_minimal_tb3_sim"
    share_of("robot_state_publisher")
    files = {"world": "worlds/tb3_sandbox.sdf.xacro", "robot": "urdf/gz_waffle.sdf.xacro"}
    files["bridge"] = "configs/turtlebot3_waffle_bridge.yaml"
    arguments = {name: tb3 / file for name, file in files.items()} | {"x": -2, "y": -0.5, "z": 0.01}
    simulation = launch(
        processes,
        "fibril_sim_py",
        "gazebo.launch.py",
        **arguments,
        trace_path=tmp_path / "run.mcap",
    )
    publisher = ("ros2", "run", "robot_state_publisher", "robot_state_publisher")
    processes.start(
        *publisher, tb3 / "urdf/turtlebot3_waffle.urdf", "--ros-args", "-p", "use_sim_time:=true"
    )
    stack = launch(
        processes,
        "nav2_bringup",
        "bringup_launch.py",
        map=f"{bringup}/maps/tb3_sandbox.yaml",
        use_sim_time="true",
    )
    start = PoseWithCovarianceStamped()
    start.header.frame_id, start.pose.pose.position.x, start.pose.pose.position.y = (
        "map",
        -2.0,
        -0.5,
    )
    graph.keep_sending(
        graph.publisher(PoseWithCovarianceStamped, "initialpose"),
        start,
        lambda: "Setting pose" in stack.output,
    )
    navigator, odometry = Navigator(graph, stack), graph.listen(Odometry, "odom")
    for x_m, y_m in ((0.55, 0.55), (1.7, -0.55), (-0.55, -1.7)):
        navigator.go_to(x_m, y_m)
        assert gap_m(odometry[-1], x_m + 2, y_m + 0.5) < 0.5
    interrupt(stack)
    interrupt(simulation)
    assert "identical" in cli("replay", tmp_path / "run.mcap")
