# yaml-language-server: $schema=../../manifest.schema.json
# Nav2 must refuse a goal that is off its map, and then still take a good one.
include: [../simulation.yaml, rules.yaml]
mission:
  - {id: refused, navigate_to: {xyz_m: [50, 0]}, result: {status: aborted, error_code: 204}, within_s: 5}
  - {id: onward, navigate_to: {xyz_m: [-7, -1.5]}, within_s: 20}
expect:
  - {id: quiet, type: fibril_sim/no_log, after: refused, config: {level: error, ignore: [Goal failed]}}
