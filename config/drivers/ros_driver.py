"""A simulated driver with a production driver's ROS API: ros_driver.py SERVER_NAME

It takes `base/cmd_vel` and gives `base/odom`. ROS carries nothing between it and the simulation.
"""

import contextlib
import sys
import threading

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from fibril_sim_py import BODY_ODOMETRY, TWIST_COMMAND, TwistCommand
from fibril_sim_py.ipc import SimulationConnection


class BaseDriver(Node):
    def __init__(self, connection: SimulationConnection) -> None:
        super().__init__("base_driver")
        self._odometry = connection.output("odom", BODY_ODOMETRY)
        self._base = connection.input("base", TWIST_COMMAND)
        self._publisher = self.create_publisher(Odometry, "base/odom", 10)
        self.create_subscription(Twist, "base/cmd_vel", self._command, 10)

    def _command(self, twist: Twist) -> None:
        self._base.send(TwistCommand(vx_mps=twist.linear.x, wz_radps=twist.angular.z))

    def forward_odometry(self) -> None:
        if output := self._odometry.receive(timeout_s=0.1):
            message, sample = Odometry(child_frame_id="base_footprint"), output.sample
            stamp, pose, twist = message.header.stamp, message.pose.pose, message.twist.twist
            stamp.sec, stamp.nanosec = divmod(output.nominal_time_ns, 10**9)
            message.header.frame_id = "odom"
            pose.position.x, pose.position.y, pose.position.z = sample.position_m
            turn = pose.orientation
            turn.w, turn.x, turn.y, turn.z = sample.orientation_wxyz
            twist.linear.x = sample.linear_velocity_mps[0]
            twist.angular.z = sample.angular_velocity_radps[2]
            self._publisher.publish(message)


if __name__ == "__main__":
    # rclpy's own handler of Ctrl-C would close the context in the middle of a publish.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    with SimulationConnection(sys.argv[1]) as connection:
        driver, executor = BaseDriver(connection), SingleThreadedExecutor()
        executor.add_node(driver)
        spinner = threading.Thread(target=executor.spin, daemon=True)
        spinner.start()
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                driver.forward_odometry()
        executor.shutdown()
        spinner.join()
