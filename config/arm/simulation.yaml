# yaml-language-server: $schema=../manifest.schema.json
# An arm picks up a box, and puts it down a quarter turn away.
version: 1
robots:
  - id: arm
    path: arm.urdf.xacro
    initial_joints: {shoulder: 0.2, elbow: 1.5, wrist: 1.44, left_finger_joint: 0.04}
objects:
  - {id: box, box_m: [0.04, 0.04, 0.04], mass_kg: 0.2, pose: {xyz_m: [0.4, 0, 0.02]}}
devices:
  - id: arm
    type: fibril_sim/joint_trajectory
    config:
      joints: [waist, shoulder, elbow, wrist]
      constraints: {goal_time: 0.5, shoulder: {trajectory: 0.05, goal: 0.01}}
  - id: hand
    type: fibril_sim/gripper
    config: {joint: left_finger_joint, max_effort: 20, allow_stalling: true, stall: {after_s: 0.2}}
  - {id: joints, type: fibril_sim/joint_state, config: {rate_hz: 50}}
inputs:
  - at_s: 0
    device: arm
    value:
      points:
        - {time_from_start_s: 1, positions: [0, 0.531, 1.637, 0.974], velocities: [0, 0, 0, 0]}
        - {time_from_start_s: 2, positions: [0, 0.755, 1.682, 0.705], velocities: [0, 0, 0, 0]}
  - {at_s: 2, device: hand, value: {position: 0}}
  - at_s: 2.6
    device: arm
    value:
      points:
        - {time_from_start_s: 1, positions: [0, 0.531, 1.637, 0.974], velocities: [0, 0, 0, 0]}
        - {time_from_start_s: 2.5, positions: [1.571, 0.531, 1.637, 0.974], velocities: [0, 0, 0, 0]}
        - {time_from_start_s: 3.5, positions: [1.571, 0.755, 1.682, 0.705], velocities: [0, 0, 0, 0]}
  - {at_s: 6.2, device: hand, value: {position: 0.04}}
  - at_s: 6.6
    device: arm
    value:
      points:
        - {time_from_start_s: 1, positions: [1.571, 0.531, 1.637, 0.974], velocities: [0, 0, 0, 0]}
expect:
  - type: fibril_sim/reaches
    config: {frame: box, xyz_m: [0, 0.4, 0.02], within_m: 0.003, hold_s: 1.5, by_s: 8}
