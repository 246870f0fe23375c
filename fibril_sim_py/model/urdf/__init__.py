"""Reads URDF and expands xacro."""
