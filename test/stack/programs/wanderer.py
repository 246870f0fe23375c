"""A user's node that nothing outside virtual time could make repeat. It turns by all of its chances.

Given a program, it turns by what that prints instead.
"""

import contextlib
import math
import random
import subprocess
import sys
import threading
import time
import uuid

import numpy as np
import rclpy
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor

rclpy.init(args=[])
node = rclpy.create_node("wanderer")
publisher = node.create_publisher(Twist, "cmd_vel", 10)
state = 0.0


def stir(value):
    global state
    state = math.sin(3 * state + value)


def send(turn_radps):
    command = Twist()
    command.linear.x = 0.2
    command.angular.z = turn_radps
    publisher.publish(command)


def think():
    start_s = time.time()
    time.sleep(random.uniform(0, 0.004))
    stir(np.random.default_rng().random() + uuid.uuid4().int % 7 + hash("text") % 5)
    stir(1 / (time.time() - start_s))


def beside():
    if sys.argv[1:]:
        for line in subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout:
            send(float(line))
    while True:
        time.sleep(0.013)
        stir(time.time() % 1)


if not sys.argv[1:]:
    group = ReentrantCallbackGroup()
    node.create_timer(0.02, think, group)
    node.create_timer(0.05, lambda: send(state), group)
    node.create_subscription(Odometry, "odom", lambda m: stir(m.pose.pose.position.x), 10)
threading.Thread(target=beside, daemon=True).start()
with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
    rclpy.spin(node, MultiThreadedExecutor())
