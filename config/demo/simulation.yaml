# yaml-language-server: $schema=../manifest.schema.json
version: 1
model:
  path: room.xml
robots:
  - id: rover
    path: rover.urdf
    pose: {xyz_m: [0, -1.25, 0]}
devices:
  - id: base
    type: fibril_sim/diff_drive
    config:
      left: [left_wheel_joint]
      right: [right_wheel_joint]
      max_speed_mps: 1.0
      max_turn_radps: 3.0
      max_accel_mps2: 1.5
  - id: odom
    type: fibril_sim/body_odometry
    config: {frame: base_footprint, rate_hz: 50}
  - id: imu
    type: fibril_sim/imu
    config: {frame: imu_link, rate_hz: 100, gyro_noise_radps: 0.005, accel_noise_mps2: 0.03}
  - id: lidar
    type: fibril_sim/planar_lidar
    config:
      frame: laser
      rate_hz: 10
      beams: 720
      angle_min_deg: -180
      angle_max_deg: 179.5
      range_min_m: 0.1
      range_max_m: 12
      range_noise_m: 0.01
  - id: joints
    type: fibril_sim/joint_state
    config: {rate_hz: 50}
inputs:
  # A circle of 1.25 m around the coffee table. It holds until the first cmd_vel replaces it.
  - {at_s: 0, device: base, value: {vx_mps: 0.4, wz_radps: 0.32}}
