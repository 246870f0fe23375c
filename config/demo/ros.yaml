# yaml-language-server: $schema=../ros.schema.json
# These are the bridges that the demo would get by default, written out as a starting point.
version: 1
bridges:
  - {id: cmd_vel, type: fibril_sim/twist_command, config: {device: base, topic: cmd_vel}}
  - {id: odom, type: fibril_sim/body_odometry, config: {device: odom, topic: odom}}
  - {id: imu, type: fibril_sim/imu, config: {device: imu, topic: imu/data_raw}}
  - {id: lidar, type: fibril_sim/planar_lidar, config: {device: lidar, topic: scan}}
  - {id: joints, type: fibril_sim/joint_state, config: {device: joints, topic: joint_states}}
