"""A user's node, `driver.py [KEY=VALUE ...]`, that answers each odometry with a command.

At `at_s` of simulated time it meets its `fault`.
"""

import contextlib
import os
import signal
import sys
import threading
from pathlib import Path

import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger
from rclpy.parameter import Parameter

given = {"name": "driver", "topic": "cmd_vel", "fault": "none", "at_s": 0.3, "speed_file": ""}
given |= dict(word.split("=", 1) for word in sys.argv[1:])
speed_mps = float(Path(given["speed_file"]).read_text()) if given["speed_file"] else 0.1


def log():
    node.get_logger().warning("\x1b[34mof the node\x1b[0m")
    get_logger("of_a_plugin").error("\x1b[31mof no node\x1b[0m")
    given["fault"] = "none"


FAULTS = {
    "none": lambda: None,
    "logs": log,
    "exits": lambda: sys.exit(1),
    "exits at once": lambda: os._exit(3),
    "is killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "ends well": lambda: sys.exit(0),
    "hangs": lambda: threading.Event().wait(),
    "has arrived": lambda: "is silent",
}


def on_odometry(message):
    stamp = message.header.stamp
    if stamp.sec + stamp.nanosec / 1e9 >= float(given["at_s"]) and FAULTS[given["fault"]]():
        return
    (command := Twist()).linear.x = speed_mps
    publisher.publish(command)


rclpy.init(args=[])
node = rclpy.create_node(given["name"], parameter_overrides=[Parameter("use_sim_time", value=True)])
publisher = node.create_publisher(Twist, given["topic"], 10)
node.create_subscription(Odometry, "odom", on_odometry, 10)
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
