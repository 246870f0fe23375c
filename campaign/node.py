"""A node that could never repeat by itself: it has threads, wall timers and unseeded numbers.

Its arguments are a time at which it says so, whether it then dies, and the rovers' names.
"""

import contextlib
import functools
import os
import random
import signal
import sys
from typing import Any

import rclpy
from geometry_msgs.msg import Twist
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.executors import ExternalShutdownException, MultiThreadedExecutor
from rosgraph_msgs.msg import Clock


def main(sign_ns: int, dies: bool, rovers: list[str]) -> None:
    def steer(publisher: Any) -> None:
        twist = Twist()
        twist.linear.x, twist.angular.z = random.uniform(-0.5, 0.8), random.uniform(-2, 2)
        publisher.publish(twist)

    def look(message: Clock) -> None:
        nonlocal sign_ns
        if message.clock.sec * 10**9 + message.clock.nanosec >= sign_ns:
            sign_ns = sys.maxsize
            print("the time has come", flush=True)
            if dies:
                os.kill(os.getpid(), signal.SIGKILL)

    rclpy.init(args=[])
    node = rclpy.create_node("wanderer")
    node.create_subscription(Clock, "/clock", look, 1)
    for rover in rovers[:3]:
        publisher = node.create_publisher(Twist, f"{rover}/cmd_vel", 10)
        for period_s in (0.037, 0.05):
            callback = functools.partial(steer, publisher)
            node.create_timer(period_s, callback, ReentrantCallbackGroup())
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node, MultiThreadedExecutor(3))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] == "dies", sys.argv[3:])
