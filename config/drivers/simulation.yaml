# yaml-language-server: $schema=../manifest.schema.json
# The demo's rover, with a server for drivers to connect to.
version: 1
model:
  path: ../demo/room.xml
robots:
  - {id: rover, path: ../demo/rover.urdf, pose: {xyz_m: [-1, -1.25, 0]}}
runtime:
  server_name: rover
devices:
  - id: base
    type: fibril_sim/diff_drive
    config: {left: [left_wheel_joint], right: [right_wheel_joint]}
  - id: odom
    type: fibril_sim/body_odometry
    config: {frame: base_footprint, rate_hz: 50}
  - id: encoders
    type: fibril_sim/joint_state
    config: {rate_hz: 50, joints: [left_wheel_joint, right_wheel_joint]}
