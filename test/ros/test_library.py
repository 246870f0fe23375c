"""The adapter's pieces on a user's own node, with an instance that is stepped by hand."""

import pytest
from pytest import approx

from fibril_sim_py import BODY_ODOMETRY, BadInputError, TwistCommand

from support import ARENA, ARENA_ROS, MS, advance, instance_of, stamp_ns

pytest.importorskip("rclpy")
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Float64

from fibril_sim_py.ros import (
    DeviceOutputPublisher,
    SessionClockPublisher,
    create_external_input_subscription,
    register_standard_ros_bridges,
)


def test_clock_output_and_input_pieces(graph):
    instance = instance_of(ARENA)
    clock = SessionClockPublisher(graph.node, instance)
    speed = DeviceOutputPublisher(
        graph.node,
        Float64,
        "speed",
        "odom",
        BODY_ODOMETRY,
        lambda sample, _: Float64(data=sample.linear_velocity_mps[0]),
    )
    create_external_input_subscription(
        graph.node,
        instance,
        Float64,
        "wanted",
        "base",
        "fibril_sim/twist_command/v1",
        lambda m: TwistCommand(m.data),
    )
    speeds, ticks = graph.listen(Float64, "speed"), graph.listen(Clock, "clock")

    def step_until_steady():
        speed.publish(advance(instance, 0.02))
        return speeds and speeds[-1].data == approx(-0.3, abs=0.005)

    graph.keep_sending(graph.publisher(Float64, "wanted"), Float64(data=-0.3), step_until_steady)
    instance.reset()
    clock.publish()
    assert stamp_ns(graph.until(lambda: ticks)[0]) == instance.session_time_ns > 20 * MS
    with pytest.raises(BadInputError, match="takes fibril_sim/twist_command/v1, not my/command/v1"):
        create_external_input_subscription(
            graph.node, instance, Float64, "x", "base", "my/command/v1", float
        )


def test_the_standard_bridges(graph):
    instance = instance_of(ARENA)
    bridges = register_standard_ros_bridges(graph.node, instance, ARENA_ROS)
    odometry, command = graph.listen(Odometry, "odom"), Twist()
    command.linear.x = -0.3

    def step_until_steady():
        bridges.publish(advance(instance, 0.02))
        return odometry and odometry[-1].twist.twist.linear.x == approx(-0.3, abs=0.005)

    graph.keep_sending(graph.publisher(Twist, "cmd_vel"), command, step_until_steady)
    assert odometry[-1].child_frame_id == "base_link"
