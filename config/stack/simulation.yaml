# yaml-language-server: $schema=../manifest.schema.json
# A rover must cross a yard of posts, driven by the ordinary ROS node in driver.py.
version: 1
seed: 2
robots:
  - {id: rover, path: ../demo/rover.urdf}
devices:
  - id: base
    type: fibril_sim/diff_drive
    config: {left: [left_wheel_joint], right: [right_wheel_joint], max_accel_mps2: 1.5}
  - id: lidar
    type: fibril_sim/planar_lidar
    config: {frame: laser, rate_hz: 10, beams: 181, angle_min_deg: -90, angle_max_deg: 90, range_max_m: 8, range_noise_m: 0.01}
  - {id: odom, type: fibril_sim/body_odometry, config: {frame: base_footprint, rate_hz: 50}}
objects:
  - {id: post, cylinder_m: [0.1, 0.6], count: 5, region: {min_m: [1, -1.2], max_m: [3.2, 1.2]}, clearance_m: 0.5}
  # The lidar looks over this one.
  - {id: brick, box_m: [0.2, 0.1, 0.08], region: {min_m: [1, -0.7], max_m: [3.2, 0.7]}, clearance_m: 0.2}
expect:
  - {type: fibril_sim/reaches, config: {frame: base_footprint, xyz_m: [4, 0, 0], within_m: 0.2, by_s: 15}}
  - {type: fibril_sim/no_collision}
