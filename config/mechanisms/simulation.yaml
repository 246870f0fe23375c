# yaml-language-server: $schema=../manifest.schema.json
# A belt carries a parcel, and a base tows a cart and lets it go.
version: 1
robots:
  - {id: tug, path: ../bases/base.urdf.xacro, pose: {xyz_m: [0, 2, 0.06]}}
objects:
  - {id: belt, box_m: [3, 0.5, 0.2], pose: {xyz_m: [1, 0, 0.1]}}
  - {id: parcel, box_m: [0.2, 0.2, 0.1], mass_kg: 2, pose: {xyz_m: [0, 0, 0.25]}}
  - {id: cart, box_m: [0.3, 0.3, 0.1], mass_kg: 1, pose: {xyz_m: [-0.5, 2, 0.05]}}
devices:
  - {id: belt, type: fibril_sim/conveyor, config: {body: belt, max_accel_mps2: 1}}
  - {id: base, type: fibril_sim/body_drive}
  - id: rollers
    type: fibril_sim/rollers
    config: {grips: {front_left: [1, -1], front_right: [1, 1], rear_left: [1, 1], rear_right: [1, -1]}}
  - {id: hitch, type: fibril_sim/coupling, config: {body: base_link, other: cart}}
  - {id: poses, type: fibril_sim/poses, config: {rate_hz: 10, poses: [{frame: parcel}, {frame: cart}]}}
inputs:
  - {at_s: 0, device: belt, value: {speed_mps: 0.5}}
  - {at_s: 0, device: base, value: {vx_mps: 0.5}}
  - {at_s: 2, device: hitch, value: {attached: false}}
expect:
  - {id: carried, type: fibril_sim/reaches, config: {frame: parcel, xyz_m: [1.5, 0], within_m: 0.02, by_s: 3.3}}
  - {id: left, type: fibril_sim/reaches, config: {frame: cart, xyz_m: [0.5, 2], within_m: 0.03, hold_s: 1, by_s: 4}}
