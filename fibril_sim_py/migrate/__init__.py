"""A Gazebo project as our YAML files."""
