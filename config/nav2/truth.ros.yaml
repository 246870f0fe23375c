# yaml-language-server: $schema=../ros.schema.json
# The transform from map to odom is the true one.
version: 1
default_bridges: true
bridges:
  - id: truth
    type: fibril_sim/body_odometry
    config: {device: truth, frame_id: map, initial_pose_topic: initialpose}
  - {id: wheels, type: fibril_sim/wheel_odometry, config: {device: wheels, truth: truth}}
