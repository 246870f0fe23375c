# robot_localization fuses the wheels' speeds with the gyro.
/**/ekf_filter_node:
  ros__parameters:
    use_sim_time: true
    two_d_mode: true
    frequency: 50.0
    base_link_frame: base_footprint
    odom0: odom
    odom0_config: [false, false, false, false, false, false, true, true, false, false, false, false, false, false, false]
    imu0: imu/data_raw
    imu0_config: [false, false, false, false, false, false, false, false, false, false, false, true, false, false, false]
