"""The adapter's pieces on a user's own node, around an instance or a runtime."""

import pytest
from pytest import approx

from fibril_sim_py import BODY_ODOMETRY, BadInputError, SimulationRuntime, TwistCommand, load_plan

from support import ARENA, ARENA_ROS, CONFIG, MS, advance, instance_of, stamp_ns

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


@pytest.mark.parametrize("as_frames", [True, False], ids=["frames", "outputs"])
def test_the_standard_bridges_on_a_runtime(graph, as_frames):
    TFMessage = pytest.importorskip("tf2_msgs.msg").TFMessage
    with SimulationRuntime(
        load_plan(CONFIG / "demo/simulation.yaml"), realtime_factor=2
    ) as runtime:
        bridges = register_standard_ros_bridges(graph.node, runtime)
        odometry, tf, command = (
            graph.listen(Odometry, "odom"),
            graph.listen(TFMessage, "tf"),
            Twist(),
        )
        command.linear.x = -0.3
        runtime.start()

        def dispatch_until_steady():
            for frame in runtime.take_frames(0.01):
                bridges.publish(frame if as_frames else frame.outputs)
            return odometry and odometry[-1].twist.twist.linear.x == approx(-0.3, abs=0.005)

        graph.keep_sending(graph.publisher(Twist, "cmd_vel"), command, dispatch_until_steady)
    wheel = [t for message in tf for t in message.transforms if t.child_frame_id == "left_wheel"]
    assert len({round(t.transform.rotation.y, 3) for t in wheel}) > 1
    if as_frames:
        assert [stamp_ns(t) for t in wheel if stamp_ns(t)][:3] == [20 * MS, 40 * MS, 60 * MS]
