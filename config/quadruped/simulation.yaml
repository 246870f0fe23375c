# yaml-language-server: $schema=../manifest.schema.json
# A quadruped stands on springs that run in the step, and is pushed from the side.
version: 1
robots:
  - id: dog
    path: dog.xml
    initial_joints: {
      fl_hip: 0.8, fl_knee: -1.6, fr_hip: 0.8, fr_knee: -1.6,
      hl_hip: 0.8, hl_knee: -1.6, hr_hip: 0.8, hr_knee: -1.6}
devices:
  - id: legs
    type: fibril_sim/joint_drive
    config:
      mode: impedance
      kp: 60
      kd: 2
      joints: [fl_roll, fl_hip, fl_knee, fr_roll, fr_hip, fr_knee,
               hl_roll, hl_hip, hl_knee, hr_roll, hr_hip, hr_knee]
  - {id: joints, type: fibril_sim/joint_state, config: {rate_hz: 250}}
  - {id: imu, type: fibril_sim/ahrs, config: {frame: trunk, rate_hz: 250}}
events:
  - {at_s: 1, push: {entity: dog, force_n: [0, 40, 0], for_s: 0.1}}
expect:
  - {type: fibril_sim/upright, config: {frame: trunk}}
  - {type: fibril_sim/stays_in, config: {frame: trunk, region: {min_m: [-0.1, -0.1, 0.25], max_m: [0.1, 0.1, 0.35]}}}
