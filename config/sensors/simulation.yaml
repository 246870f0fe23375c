# yaml-language-server: $schema=../manifest.schema.json
# The demo's rover, with one of each sensor that the demo leaves out.
version: 1
model:
  path: ../demo/room.xml
  geodetic: {latitude_deg: 48.137, longitude_deg: 11.575, altitude_m: 565}
robots:
  - id: rover
    path: ../demo/rover.urdf
    pose: {xyz_m: [0, -1.25, 0]}
devices:
  - id: base
    type: fibril_sim/diff_drive
    config: {left: [left_wheel_joint], right: [right_wheel_joint], max_accel_mps2: 1.5}
  - id: odom
    type: fibril_sim/body_odometry
    config: {frame: base_footprint, rate_hz: 50}
  - id: camera
    type: fibril_sim/camera
    config:
      frame: base_link
      pose: {xyz_m: [0.12, 0, 0.09]}
      rate_hz: 5
      width: 320
      height: 240
      fov_horizontal_deg: 70
      images: [color, depth, segmentation, points]
      range_max_m: 8
      depth_noise_m: 0.002
  - id: lidar
    type: fibril_sim/lidar_3d
    config: {frame: laser, preset: vlp16, range_noise_m: 0.01}
  - id: sonar
    type: fibril_sim/range
    config: {frame: base_link, pose: {xyz_m: [0.12, 0, 0.05]}, rate_hz: 10, fov_deg: 10, range_max_m: 4}
  - id: bumper
    type: fibril_sim/contact
    config: {frame: base_link, rate_hz: 50}
  - id: mast
    type: fibril_sim/force_torque
    config: {frame: laser, rate_hz: 100, force_noise_n: 0.01}
  - id: gps
    type: fibril_sim/gnss
    config: {frame: laser, rate_hz: 5, horizontal_noise_m: 0.3, horizontal_drift_m: 1.5}
  - id: compass
    type: fibril_sim/magnetometer
    config: {frame: imu_link, rate_hz: 50, noise_t: 2.0e-7}
inputs:
  - {at_s: 0, device: base, value: {vx_mps: 0.4, wz_radps: 0.32}}
