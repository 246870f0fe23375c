# yaml-language-server: $schema=../manifest.schema.json
# Two rovers and a walker among the racks of a Nav2 map.
version: 1
model:
  map: map.yaml
robots:
  - {id: amr1, namespace: amr1, path: ../demo/rover.urdf, pose: {xyz_m: [-8, -1.5, 0]}}
  - {id: amr2, namespace: amr2, path: ../demo/rover.urdf, pose: {xyz_m: [-6.5, -4.5, 0], rpy_deg: [0, 0, 90]}}
devices:
  - id: base1
    robot: amr1
    type: fibril_sim/diff_drive
    config: &base {left: [left_wheel_joint], right: [right_wheel_joint], max_speed_mps: 1, max_accel_mps2: 1.5}
  - id: lidar1
    robot: amr1
    type: fibril_sim/planar_lidar
    config: &lidar
      frame: laser
      rate_hz: 10
      beams: 720
      angle_min_deg: -180
      angle_max_deg: 179.5
      range_min_m: 0.1
      range_max_m: 20
      range_noise_m: 0.01
  - id: imu1
    robot: amr1
    type: fibril_sim/imu
    config: &imu {frame: imu_link, rate_hz: 100, gyro_noise_radps: 0.005, accel_noise_mps2: 0.03}
  - {id: wheels1, robot: amr1, type: fibril_sim/wheel_odometry, config: {base: base1, rate_hz: 50, ticks_per_turn: 4096}}
  - {id: truth1, robot: amr1, type: fibril_sim/body_odometry, config: &truth {frame: base_footprint, rate_hz: 50}}

  - {id: base2, robot: amr2, type: fibril_sim/diff_drive, config: *base}
  - {id: lidar2, robot: amr2, type: fibril_sim/planar_lidar, config: *lidar}
  - {id: imu2, robot: amr2, type: fibril_sim/imu, config: *imu}
  - {id: wheels2, robot: amr2, type: fibril_sim/wheel_odometry, config: {base: base2, rate_hz: 50, ticks_per_turn: 4096}}
  - {id: truth2, robot: amr2, type: fibril_sim/body_odometry, config: *truth}

  - id: walker
    type: fibril_sim/waypoint_actor
    config: {waypoints_m: [[1, -4.6], [1, 4.6], [-6, 4.6], [-6, 1.5], [1, 1.5]], speed_mps: 1.2, loop: true}
