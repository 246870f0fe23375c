"""Sends cmd_vel for three seconds, with nothing but rclpy: drive.py SPEED_MPS TURN_RADPS"""

import sys
import time

import rclpy
from geometry_msgs.msg import Twist

if len(sys.argv) != 3:
    sys.exit(__doc__)
command = Twist()
command.linear.x, command.angular.z = map(float, sys.argv[1:])
rclpy.init()
publisher = rclpy.create_node("drive").create_publisher(Twist, "cmd_vel", 1)
deadline_s = time.monotonic() + 10
while not publisher.get_subscription_count():
    if time.monotonic() > deadline_s:
        sys.exit("nothing listens to cmd_vel; is the demo running, in this ROS_DOMAIN_ID?")
    time.sleep(0.05)
for _ in range(30):
    publisher.publish(command)
    time.sleep(0.1)
