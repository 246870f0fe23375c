# yaml-language-server: $schema=../ros.schema.json
# AMCL is told where the rover is: as it starts, and after each reset.
version: 1
default_bridges: true
bridges:
  - id: truth
    type: fibril_sim/body_odometry
    config: {device: truth, frame_id: map, initial_pose_topic: initialpose}
