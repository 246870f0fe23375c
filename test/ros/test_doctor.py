import pytest

from support import CLI, CONFIG, cli

pytest.importorskip("tf2_msgs")
from geometry_msgs.msg import TransformStamped, Twist
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import LaserScan
from tf2_msgs.msg import TFMessage


@pytest.mark.release
def test_it_finds_nothing_in_the_demo(domain, processes):
    processes.start(*CLI, "demo").wait_for_output("real time")
    report = cli("doctor")
    assert "no problems found" in report
    assert "nothing publishes /clock" not in report


@pytest.mark.release
def test_it_finds_each_of_the_four_faults(graph, start_node, processes):
    start_node(CONFIG / "demo/simulation.yaml")
    node, latched = graph.node, QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(LaserScan, "scan", print, latched)
    node.create_subscription(Twist, "odom", print, 1)
    edge = TransformStamped(child_frame_id="laser")
    edge.header.frame_id = "mast"
    node.create_publisher(TFMessage, "tf_static", latched).publish(TFMessage(transforms=[edge]))
    processes.python(
        "import rclpy; from rosgraph_msgs.msg import Clock; rclpy.init(); n = "
        "rclpy.create_node('other');"
        "n.create_publisher(Clock, 'clock', 1); rclpy.spin(n)"
    )
    graph.until(lambda: node.count_publishers("/clock") == 2)
    doctor = processes.start(*CLI, "doctor", "--wait", 7)
    graph.until(lambda: doctor.poll() is not None)
    report = doctor.finish(status=1)
    for finding in (
        "/clock has 2 publishers (/fibril_simulation, /other)",
        "/tester runs on the wall clock",
        "/scan has a QoS mismatch, so /tester gets nothing",
        "/odom has a type mismatch",
        'frame "laser" has two parents on /tf: base_link and mast',
        "5 problems found",
    ):
        assert finding in report


FILTER_AND_CONTAINER = """
import rclpy
from geometry_msgs.msg import TransformStamped
from nav_msgs.msg import Odometry
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

rclpy.init()
executor, on_the_clock = rclpy.get_global_executor(), [Parameter("use_sim_time", value=True)]
for name, parent, child in (("ekf", "odom", "base_footprint"), ("amcl", "map", "odom")):
    node = rclpy.create_node(name, parameter_overrides=on_the_clock)
    edge, tf = TransformStamped(child_frame_id=child), node.create_publisher(TFMessage, "tf", 9)
    edge.header.frame_id = parent
    node.create_timer(0.03, lambda tf=tf, edge=edge: tf.publish(TFMessage(transforms=[edge])))
    if name == "ekf":
        node.create_publisher(Odometry, "odometry/filtered", 1)
    executor.add_node(node)
executor.add_node(container := rclpy.create_node("container"))
container.create_service(Trigger, "~/_container/load_node", print)
executor.add_node(static := rclpy.create_node("static_transform_publisher_x1"))
static.create_publisher(TFMessage, "tf_static", QoSProfile(depth=1, durability=1))
print("ready")
executor.spin()
"""


@pytest.mark.release
def test_it_names_both_senders_of_a_transform_and_spares_those_that_need_no_clock(
    start_node, processes
):
    start_node(CONFIG / "demo/simulation.yaml")
    processes.python(FILTER_AND_CONTAINER).wait_for_output("ready")
    report = cli("doctor", "--wait", 6, status=1)
    assert (
        '"odom" to "base_footprint" is sent twice on /tf, by /ekf and /fibril_simulation' in report
    )
    assert "1 problem found" in report
