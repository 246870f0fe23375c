"""These devices stand in for the controllers of ros2_control."""
