"""Wheeled bases share one drive, and each kind has its own kinematics."""
