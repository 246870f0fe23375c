"""Runs a launch file over the stand-ins for Gazebo, and imports what it asks for."""
