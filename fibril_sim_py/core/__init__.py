"""Holds the simulation itself, which uses no ROS, no wall clock and no global random state."""
