# yaml-language-server: $schema=../manifest.schema.json
# A rover that waits for a goal, among the racks of a Nav2 map.
version: 1
model:
  map: ../warehouse/map.yaml
robots:
  - {id: rover, path: ../demo/rover.urdf, pose: {xyz_m: [-8, -1.5, 0]}}
devices:
  - id: base
    type: fibril_sim/diff_drive
    config: {left: [left_wheel_joint], right: [right_wheel_joint], max_speed_mps: 1, max_accel_mps2: 1.5}
  - id: lidar
    type: fibril_sim/planar_lidar
    config:
      frame: laser
      rate_hz: 10
      beams: 360
      angle_min_deg: -180
      angle_max_deg: 179
      range_min_m: 0.1
      range_max_m: 20
      range_noise_m: 0.01
  - {id: imu, type: fibril_sim/imu, config: {frame: imu_link, rate_hz: 50, gyro_noise_radps: 0.005}}
  - {id: wheels, type: fibril_sim/wheel_odometry, config: {base: base, rate_hz: 50, ticks_per_turn: 4096}}
  - {id: truth, type: fibril_sim/body_odometry, config: {frame: base_footprint, rate_hz: 50}}
