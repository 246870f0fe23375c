<?xml version="1.0"?>
<!-- The demo's rover, with the tags that Gazebo needs. -->
<robot name="rover" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="../demo/rover.urdf"/>
  <gazebo>
    <plugin filename="gz-sim-diff-drive-system" name="gz::sim::systems::DiffDrive">
      <left_joint>left_wheel_joint</left_joint>
      <right_joint>right_wheel_joint</right_joint>
      <wheel_separation>0.29</wheel_separation>
      <wheel_radius>0.06</wheel_radius>
      <topic>cmd_vel</topic>
      <odom_topic>odom</odom_topic>
      <tf_topic>tf</tf_topic>
      <frame_id>odom</frame_id>
      <child_frame_id>base_footprint</child_frame_id>
    </plugin>
  </gazebo>
  <gazebo reference="laser">
    <sensor name="lidar" type="gpu_lidar">
      <topic>lidar</topic>
      <gz_frame_id>laser</gz_frame_id>
      <update_rate>10</update_rate>
      <lidar>
        <scan><horizontal>
          <samples>360</samples><min_angle>${-pi}</min_angle><max_angle>${pi}</max_angle>
        </horizontal></scan>
        <range><min>0.1</min><max>12</max></range>
        <noise><type>gaussian</type><stddev>0.01</stddev></noise>
      </lidar>
    </sensor>
  </gazebo>
  <gazebo reference="imu_link">
    <sensor name="barometer" type="air_pressure"><topic>pressure</topic></sensor>
  </gazebo>
</robot>
