# yaml-language-server: $schema=../../manifest.schema.json
# The rover goes into an aisle and back, past a walker and through a short dropout of its lidar.
include: [../simulation.yaml, rules.yaml]
devices:
  - id: walker
    type: fibril_sim/waypoint_actor
    config: {waypoints_m: [[-6, 1.5], [-6, -4.5]], speed_mps: {uniform: [0.6, 1]}, gives_way: true}
mission:
  - {id: out, navigate_to: {xyz_m: [-4.5, -1.5]}, within_s: 40}
  - {id: back, navigate_to: {xyz_m: [-8, -1.5], yaw_deg: 180}, within_s: 40}
events:
  - {id: dropout, after: out, at_s: {uniform: [1, 4]}, fault: {device: lidar, kind: drop, for_s: 0.5}}
