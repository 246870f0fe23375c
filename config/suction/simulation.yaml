# yaml-language-server: $schema=../manifest.schema.json
# A suction cup lifts a parcel.
version: 1
robots:
  - {id: lift, path: lift.urdf, initial_joints: {height: 0.102}}
objects:
  - {id: parcel, box_m: [0.2, 0.2, 0.1], mass_kg: 2, pose: {xyz_m: [0, 0, 0.05]}}
devices:
  - {id: lift, type: fibril_sim/joint_trajectory, config: {joints: [height]}}
  - {id: cup, type: fibril_sim/suction_cup, config: {body: cup, max_force_n: 30}}
inputs:
  - {at_s: 0, device: cup, value: {"on": true}}
  - {at_s: 0.2, device: lift, value: {points: [{time_from_start_s: 2, positions: [0.5], velocities: [0]}]}}
expect:
  - {type: fibril_sim/reaches, config: {frame: parcel, xyz_m: [0, 0, 0.45], within_m: 0.005, hold_s: 0.5, by_s: 3}}
