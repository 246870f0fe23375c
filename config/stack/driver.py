"""An ordinary ROS node, with a timer and two inputs: it heads for a goal, and around obstacles."""

import cmath
import contextlib

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import LaserScan

GOAL_M, WARY_M = 4 + 0j, 0.7


class Driver(Node):
    def __init__(self) -> None:
        super().__init__("driver")
        self._speed_mps = float(self.declare_parameter("speed", 0.6).value)
        self._to_goal, self._away = 0j, 0j  # In the rover's own axes.
        self._commands = self.create_publisher(Twist, "cmd_vel", 10)
        self.create_subscription(Odometry, "odom", self._on_odometry, 10)
        self.create_subscription(LaserScan, "scan", self._on_scan, 10)
        self.create_timer(0.05, self._steer)
        self.get_logger().info(f"heading for the goal at {self._speed_mps} m/s")

    def _on_odometry(self, message: Odometry) -> None:
        place, turn = message.pose.pose.position, message.pose.pose.orientation
        self._to_goal = (GOAL_M - complex(place.x, place.y)) / complex(turn.w, turn.z) ** 2

    def _on_scan(self, scan: LaserScan) -> None:
        range_m, beam = min((range_m, beam) for beam, range_m in enumerate(scan.ranges))
        bearing = cmath.rect(1, scan.angle_min + beam * scan.angle_increment)
        sideways = bearing * (-1j if bearing.imag > 0 else 1j)
        self._away = 4 * max(WARY_M - range_m, 0) * (sideways - bearing / 2)

    def _steer(self) -> None:
        way, command = self._to_goal / max(abs(self._to_goal), 0.5) + self._away, Twist()
        command.linear.x = self._speed_mps * min(max(way.real, 0.0), 1.0)
        command.angular.z = 2.5 * cmath.phase(way)
        self._commands.publish(command)


if __name__ == "__main__":
    rclpy.init()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Driver())
