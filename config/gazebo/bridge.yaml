- {topic_name: clock, ros_type_name: rosgraph_msgs/msg/Clock, gz_type_name: gz.msgs.Clock}
- {topic_name: cmd_vel, ros_type_name: geometry_msgs/msg/Twist, gz_type_name: gz.msgs.Twist}
- {topic_name: odom, ros_type_name: nav_msgs/msg/Odometry, gz_type_name: gz.msgs.Odometry}
- {topic_name: tf, ros_type_name: tf2_msgs/msg/TFMessage, gz_type_name: gz.msgs.Pose_V}
- ros_topic_name: scan
  gz_topic_name: lidar
  ros_type_name: sensor_msgs/msg/LaserScan
  gz_type_name: gz.msgs.LaserScan
