# yaml-language-server: $schema=../manifest.schema.json
# A crate falls in front of the rover, and then its lidar freezes.
version: 1
robots:
  - {id: rover, path: ../demo/rover.urdf}
devices:
  - id: base
    type: fibril_sim/diff_drive
    config: {left: [left_wheel_joint], right: [right_wheel_joint], max_accel_mps2: 1.5}
  - id: lidar
    type: fibril_sim/planar_lidar
    config: {frame: laser, rate_hz: 10, beams: 181, angle_min_deg: -90, angle_max_deg: 90, range_max_m: 8}
objects:
  - {id: shelf, box_m: [4, 0.4, 1.5], pose: {xyz_m: [2, 1.2, 0.75]}}
  - {id: box, box_m: [0.3, 0.3, 0.3], mass_kg: 2, pose: {xyz_m: [1, -1, 0.15]}}
  - {id: post, cylinder_m: [0.1, 1], count: 8, region: {min_m: [-4, -4], max_m: [4, -1.5]}, clearance_m: 0.6}
named_poses:
  dock: {xyz_m: [-1, 0, 0]}
inputs:
  - {at_s: 0, device: base, value: {vx_mps: 0.5}}
events:
  - {at_s: 0.1, push: {entity: box, force_n: [30, 0, 0], for_s: 0.2}}
  - when: {entity: rover, enters: {min_m: [0.02, -1], max_m: [1, 1]}}
    spawn: {id: crate, box_m: [0.4, 0.4, 0.4], mass_kg: 5, pose: {xyz_m: [{uniform: [3, 4]}, 0, 1]}}
  - {at_s: 0.4, remove: {entity: post_0}}
  - {at_s: {uniform: [1.5, 2]}, fault: {device: lidar, kind: freeze, for_s: 1}}
expect:
  - {type: fibril_sim/no_collision}
  - {type: fibril_sim/upright, config: {frame: base_link}}
