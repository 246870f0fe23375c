"""A user's node with a race: one thread sets a safe speed just as the other first reads it."""

import contextlib
import sys
import threading
import time

import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import ExternalShutdownException

rclpy.init(args=[])
node = rclpy.create_node("racer")
publisher = node.create_publisher(Twist, "cmd_vel", 10)
settings = {"speed_mps": 1.0}
due_s = time.monotonic() + 0.5
head_start_s = float(sys.argv[1]) if sys.argv[1:] else 0.0


def configure():
    time.sleep(due_s - head_start_s - time.monotonic())
    settings["speed_mps"] = 0.1


def drive():
    time.sleep(due_s - time.monotonic())
    command = Twist()
    command.linear.x = settings["speed_mps"]
    node.create_timer(0.1, lambda: publisher.publish(command))


for work in (configure, drive):
    threading.Thread(target=work).start()
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node)
