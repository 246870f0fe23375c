"""Converts the `<ros2_control>` of a robot, and its file of controllers."""
