"""Sets up ROS for a process: its context, a private domain, and tf2_msgs for the wheels."""
