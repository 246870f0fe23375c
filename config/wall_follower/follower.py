"""Keeps a wall on its right, and its distance from whatever is ahead.

`on_output` is the controller for tests and sweeps. Run as a program, it is an ordinary ROS node.
"""

import math
from collections.abc import Sequence

from fibril_sim_py import DeviceOutput, SimulationInstance, TwistCommand

WALL_M, KEEP_AWAY_M, CRUISE_MPS = 0.6, 0.5, 0.7


def steer(ranges: Sequence[float]) -> tuple[float, float]:
    """Speed and turn rate, from a beam for each degree from right to left."""
    side_m, slant_m = min(ranges[0], 2.0), min(ranges[20], 2.0)
    slant_rad = math.radians(20)
    heading_rad = math.atan2(slant_m * math.cos(slant_rad) - side_m, slant_m * math.sin(slant_rad))
    speed_mps = min(max(min(ranges[60:121]) - KEEP_AWAY_M, 0.0), CRUISE_MPS)
    return float(speed_mps), float(speed_mps * (3 * (WALL_M - side_m) - 3 * heading_rad))


def on_output(instance: SimulationInstance, output: DeviceOutput) -> None:
    if output.device == "lidar":
        speed_mps, turn_radps = steer(output.sample.ranges_m.tolist())
        instance.enqueue("base", TwistCommand(vx_mps=speed_mps, wz_radps=turn_radps))


def main() -> None:
    import rclpy
    from geometry_msgs.msg import Twist
    from sensor_msgs.msg import LaserScan

    def answer(scan: LaserScan) -> None:
        command = Twist()
        command.linear.x, command.angular.z = steer(scan.ranges)
        publisher.publish(command)

    rclpy.init()
    node = rclpy.create_node("follower")
    publisher = node.create_publisher(Twist, "cmd_vel", 10)
    node.create_subscription(LaserScan, "scan", answer, 10)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
