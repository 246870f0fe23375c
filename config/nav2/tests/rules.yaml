# yaml-language-server: $schema=../../manifest.schema.json
# These hold in every scenario of the suite.
version: 1
expect:
  - {id: unharmed, type: fibril_sim/no_collision}
  - {id: localized, type: fibril_sim/localized, config: {frame: base_footprint, within_m: 0.4}}
  - {id: speed, type: fibril_sim/topic, config: {topic: /cmd_vel, field: linear.x, at_most: 0.55}}
  - {id: quiet, type: fibril_sim/no_log, config: {level: error}}
