# yaml-language-server: $schema=../manifest.schema.json
# One wheel on a test stand, for can_motor.py.
version: 1
robots:
  - {id: stand, path: ../joints/cart.urdf, base: fixed, pose: {xyz_m: [0, 0, 0.3]}}
runtime:
  server_name: stand
devices:
  - {id: motor, type: fibril_sim/joint_drive, config: {joints: [wheel_joint], mode: velocity}}
  - {id: encoder, type: fibril_sim/joint_state, config: {joints: [wheel_joint], rate_hz: 100}}
