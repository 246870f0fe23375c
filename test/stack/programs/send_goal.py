"""Sends Nav2 to the place on the command line, as soon as it takes goals. An abort is a crash."""

import sys
import time

import rclpy
from action_msgs.msg import GoalStatus
from nav2_msgs.action import NavigateToPose
from rclpy.action import ActionClient

rclpy.init()
node, goal = rclpy.create_node("send_goal"), NavigateToPose.Goal()
goal.pose.header.frame_id = "map"
goal.pose.pose.position.x, goal.pose.pose.position.y = map(float, sys.argv[1:3])
client = ActionClient(node, NavigateToPose, "navigate_to_pose")
client.wait_for_server()
while True:
    rclpy.spin_until_future_complete(node, sent := client.send_goal_async(goal), timeout_sec=5)
    if sent.done() and sent.result().accepted:
        rclpy.spin_until_future_complete(node, end := sent.result().get_result_async())
        sys.exit(end.result().status != GoalStatus.STATUS_SUCCEEDED)
    time.sleep(0.5)
