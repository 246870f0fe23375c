# What nav2.launch.py changes in Nav2's default parameters. Its defaults name some topics
# absolutely, and so miss them in a namespace.
bt_navigator:
  ros__parameters:
    odom_topic: <robot_namespace>/odom
    default_server_timeout: 1000  # In ms. On the machine's clock, a busy one aborts goals at 20.
local_costmap:
  local_costmap:
    ros__parameters:
      voxel_layer:
        scan: &scan
          topic: <robot_namespace>/scan
          inf_is_valid: true  # Else a beam that hits nothing clears no cells.
global_costmap:
  global_costmap:
    ros__parameters:
      obstacle_layer:
        scan: *scan
collision_monitor:
  ros__parameters:
    FootprintApproach:
      footprint_topic: <robot_namespace>/local_costmap/published_footprint
docking_server:
  ros__parameters:
    controller:
      costmap_topic: <robot_namespace>/local_costmap/costmap_raw
      footprint_topic: <robot_namespace>/local_costmap/published_footprint
