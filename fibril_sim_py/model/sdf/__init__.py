"""SDFormat, Gazebo's format of worlds and models."""
