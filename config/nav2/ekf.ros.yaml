# yaml-language-server: $schema=../ros.schema.json
# The EKF sends the odom transform. It and AMCL are told of each reset.
version: 1
default_bridges: true
bridges:
  - id: truth
    type: fibril_sim/body_odometry
    config: {device: truth, frame_id: map, initial_pose_topic: initialpose}
  - id: wheels
    type: fibril_sim/wheel_odometry
    config: {device: wheels, publish_tf: false, initial_pose_topic: set_pose}
