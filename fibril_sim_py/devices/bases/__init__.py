"""Wheeled bases: one drive, and a kinematics for each kind."""
