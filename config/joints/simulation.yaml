# yaml-language-server: $schema=../manifest.schema.json
version: 1
robots:
  - id: cart
    path: cart.urdf # Or cart.xml, or cart.usda.
    base: fixed
    pose: {xyz_m: [0, 0, 0.3], rpy_deg: [0, 0, 90]}
devices:
  - id: drawer
    type: fibril_sim/joint_drive
    config: {joints: [drawer_joint], mode: position}
  - id: joints
    type: fibril_sim/joint_state
    config: {rate_hz: 50}
inputs:
  - {at_s: 0.5, device: drawer, value: {targets: {drawer_joint: 0.25}}}
expect:
  - type: fibril_sim/joint_arrives
    config: {joint: drawer_joint, target: 0.25, by_s: 2}
