# yaml-language-server: $schema=../manifest.schema.json
# A quadrotor climbs at 1 m/s^2 for a second, slows down for another, and then hovers at 1 m.
version: 1
robots:
  - {id: drone, path: drone.xml}
devices:
  - id: rotors
    type: fibril_sim/actuator_drive
    config: {actuators: [front_left, front_right, rear_left, rear_right], command_timeout_s: 0.2}
  - {id: odom, type: fibril_sim/body_odometry, config: {frame: frame, rate_hz: 100}}
inputs:
  - {at_s: 0, device: rotors, value: {controls: {front_left: &up 2.7025, front_right: *up, rear_left: *up, rear_right: *up}}}
  - {at_s: 1, device: rotors, value: {controls: {front_left: &down 2.2025, front_right: *down, rear_left: *down, rear_right: *down}}}
  - {at_s: 2, device: rotors, value: {controls: {front_left: &level 2.4525, front_right: *level, rear_left: *level, rear_right: *level}}}
expect:
  - {type: fibril_sim/reaches, config: {frame: frame, xyz_m: [0, 0, 1.02], within_m: 0.02, hold_s: 1, by_s: 3}}
