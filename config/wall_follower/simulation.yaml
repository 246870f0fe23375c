# yaml-language-server: $schema=../manifest.schema.json
# A rover follows the warehouse's south wall, where someone walks slowly ahead of it.
version: 1
model:
  map: ../warehouse/map.yaml
robots:
  - id: rover
    path: ../demo/rover.urdf
    pose: {xyz_m: [-8, -5.1, 0]}
    pose_spread: {xyz_m: [0.2, 0.1, 0], rpy_deg: [0, 0, 10]}
runtime:
  realtime_factor: .inf
  lockstep:
    - {after: lidar, wait_for: base, timeout_s: 10}
devices:
  - id: base
    type: fibril_sim/diff_drive
    config: {left: [left_wheel_joint], right: [right_wheel_joint], max_accel_mps2: 1.5}
  - id: lidar
    type: fibril_sim/planar_lidar
    config: {frame: laser, rate_hz: 10, beams: 181, angle_min_deg: -90, angle_max_deg: 90, range_max_m: 8, range_noise_m: 0.01}
  - id: walker
    type: fibril_sim/waypoint_actor
    config: {waypoints_m: [[-6, -5.2], [7, -5.2]], speed_mps: 0.25}
expect:
  - type: fibril_sim/no_contact
    config: {between: [base_footprint, walker]}
