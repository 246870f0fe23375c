# yaml-language-server: $schema=../ros.schema.json
# The drivers own the robot's topics, so the node sends /clock and robot_description alone.
version: 1
publish_tf: false
bridges: []
