"""A user's node: `stack_node.py NAME IN OUT [OPTION ...]`. It knows nothing of the simulator.

It has a timer and two inputs, and takes a random time over each callback. The last of a chain sends
cmd_vel. All that it has been sent, and the order in which that came, shows in its output.
"""

import contextlib
import math
import os
import random
import sys
import time
import traceback

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.parameter import Parameter
from sensor_msgs.msg import LaserScan

name, source, target, *options = sys.argv[1:]
rclpy.init(args=[])
node = rclpy.create_node(name, parameter_overrides=[Parameter("use_sim_time", value=True)])
state = 0.0


def dawdle():
    if "delays" in options and random.random() < 0.3:
        end_s = time.monotonic() + random.uniform(0, 0.003)
        time.sleep(random.uniform(0, 0.003))
        while time.monotonic() < end_s:
            continue


def take(value):
    global state
    dawdle()
    state = math.sin(3 * state + value)


def send():
    dawdle()
    now_s = node.get_clock().now().nanoseconds / 1e9
    if "dies" in options and now_s > 0.2:
        raise RuntimeError("</script> planted")
    (command := Twist()).linear.x, command.angular.z = 0.3, state + now_s
    publisher.publish(command)


if "late" in options:
    while node.get_clock().now().nanoseconds < 0.2e9:
        rclpy.spin_once(node)
publisher = node.create_publisher(Twist, target, 10)
node.create_subscription(Odometry, "odom", lambda m: take(m.pose.pose.position.x), 10)
if source == "scan":
    node.create_subscription(LaserScan, source, lambda m: take(min(*m.ranges, 9)), 10)
else:
    node.create_subscription(Twist, source, lambda m: take(m.angular.z), 10)
node.create_timer(0.03, send)
node.get_logger().info(f"in domain {os.environ['ROS_DOMAIN_ID']}, with {options}")
if "logs" in options:
    try:
        float("handled")
    except ValueError:
        traceback.print_exc()
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    while "busy" in options:
        rclpy.spin_once(node, timeout_sec=0)
    rclpy.spin(node)
