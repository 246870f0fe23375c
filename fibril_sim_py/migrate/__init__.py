"""Converts a Gazebo project into a manifest and a ROS configuration."""
