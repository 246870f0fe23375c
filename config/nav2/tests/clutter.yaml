# yaml-language-server: $schema=../../manifest.schema.json
# The rover goes to a drawn goal, among posts that its map lacks.
include: [../simulation.yaml, rules.yaml]
objects:
  - {id: post, cylinder_m: [0.1, 1], count: 2, region: {min_m: [-7, -2.5], max_m: [-6, -0.5]}, clearance_m: 1}
mission:
  - {id: across, navigate_to: {xyz_m: [{uniform: [-4.5, -3.5]}, -1.5]}, within_s: 60}
