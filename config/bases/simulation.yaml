# yaml-language-server: $schema=../manifest.schema.json
# Every kind of base, side by side, each behind its own cmd_vel.
version: 1
robots:
  - {id: skid, namespace: skid, path: base.urdf.xacro, xacro_args: {kind: skid}, pose: {xyz_m: [0, 0, 0.06]}}
  - {id: omni3, namespace: omni3, path: base.urdf.xacro, xacro_args: {kind: omni3}, pose: {xyz_m: [0, 2, 0.06]}}
  - {id: omni4, namespace: omni4, path: base.urdf.xacro, xacro_args: {kind: omni4}, pose: {xyz_m: [0, 4, 0.06]}}
  - {id: mecanum, namespace: mecanum, path: base.urdf.xacro, xacro_args: {kind: mecanum}, pose: {xyz_m: [0, 6, 0.06]}}
  - {id: swerve, namespace: swerve, path: base.urdf.xacro, xacro_args: {kind: swerve}, pose: {xyz_m: [0, 8, 0.06]}}
  - {id: car, namespace: car, path: base.urdf.xacro, xacro_args: {kind: ackermann}, pose: {xyz_m: [0, 10, 0.06]}}
devices:
  - id: skid
    robot: skid
    type: fibril_sim/diff_drive
    config: {left: [front_left, rear_left], right: [front_right, rear_right]}
  - id: omni3
    robot: omni3
    type: fibril_sim/omni_drive
    config: {wheels: [front, rear_left, rear_right]}
  - id: omni4
    robot: omni4
    type: fibril_sim/omni_drive
    config: {wheels: [front_left, front_right, rear_left, rear_right]}
  - id: mecanum
    robot: mecanum
    type: fibril_sim/mecanum_drive
    config: {wheels: [front_left, front_right, rear_left, rear_right]}
  - id: swerve
    robot: swerve
    type: fibril_sim/swerve_drive
    config:
      modules:
        - {steering: front_left_steering, wheel: front_left}
        - {steering: front_right_steering, wheel: front_right}
        - {steering: rear_left_steering, wheel: rear_left}
        - {steering: rear_right_steering, wheel: rear_right}
  - id: car
    robot: car
    type: fibril_sim/ackermann_drive
    config:
      steering: [front_left_steering, front_right_steering]
      wheels: [rear_left, rear_right]
      max_steering_deg: 40
