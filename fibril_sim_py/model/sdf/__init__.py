"""Reads SDFormat, Gazebo's format for worlds and models."""
