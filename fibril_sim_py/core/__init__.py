"""The simulation itself: no ROS, no wall clock and no global random state."""
