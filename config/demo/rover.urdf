<?xml version="1.0"?>
<!-- A small differential-drive rover with a swivelling caster, a lidar and an IMU. -->
<robot name="rover">
  <material name="teal"><color rgba="0.05 0.55 0.6 1"/></material>
  <material name="dark"><color rgba="0.15 0.15 0.17 1"/></material>

  <link name="base_footprint"/>
  <link name="base_link">
    <inertial>
      <origin xyz="-0.05 0 0.02"/>
      <mass value="4"/>
      <inertia ixx="0.021" iyy="0.04" izz="0.057" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.05 0 0.035"/>
      <geometry><box size="0.34 0.24 0.08"/></geometry>
      <material name="teal"/>
    </visual>
    <collision>
      <origin xyz="-0.05 0 0.035"/>
      <geometry><box size="0.34 0.24 0.08"/></geometry>
    </collision>
  </link>
  <joint name="base_joint" type="fixed">
    <parent link="base_footprint"/>
    <child link="base_link"/>
    <origin xyz="0 0 0.06"/>
  </joint>

  <link name="left_wheel">
    <inertial>
      <mass value="0.25"/>
      <inertia ixx="0.00025" iyy="0.00045" izz="0.00025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.06" length="0.04"/></geometry>
      <material name="dark"/>
    </visual>
    <collision>
      <origin rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.06" length="0.04"/></geometry>
    </collision>
  </link>
  <joint name="left_wheel_joint" type="continuous">
    <parent link="base_link"/>
    <child link="left_wheel"/>
    <origin xyz="0 0.145 0"/>
    <axis xyz="0 1 0"/>
    <limit effort="3" velocity="30"/>
  </joint>

  <link name="right_wheel">
    <inertial>
      <mass value="0.25"/>
      <inertia ixx="0.00025" iyy="0.00045" izz="0.00025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.06" length="0.04"/></geometry>
      <material name="dark"/>
    </visual>
    <collision>
      <origin rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.06" length="0.04"/></geometry>
    </collision>
  </link>
  <joint name="right_wheel_joint" type="continuous">
    <parent link="base_link"/>
    <child link="right_wheel"/>
    <origin xyz="0 -0.145 0"/>
    <axis xyz="0 1 0"/>
    <limit effort="3" velocity="30"/>
  </joint>

  <link name="caster_fork">
    <inertial>
      <mass value="0.05"/>
      <inertia ixx="0.00002" iyy="0.00002" izz="0.00002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="caster_swivel_joint" type="continuous">
    <parent link="base_link"/>
    <child link="caster_fork"/>
    <origin xyz="-0.16 0 -0.01"/>
    <axis xyz="0 0 1"/>
    <dynamics damping="0.001"/>
  </joint>
  <link name="caster">
    <inertial>
      <mass value="0.1"/>
      <inertia ixx="0.00003" iyy="0.00003" izz="0.00003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <geometry><sphere radius="0.025"/></geometry>
      <material name="dark"/>
    </visual>
    <collision><geometry><sphere radius="0.025"/></geometry></collision>
  </link>
  <joint name="caster_roll_joint" type="continuous">
    <parent link="caster_fork"/>
    <child link="caster"/>
    <origin xyz="-0.02 0 -0.025"/>
    <axis xyz="0 1 0"/>
  </joint>

  <link name="laser">
    <inertial>
      <mass value="0.15"/>
      <inertia ixx="0.0001" iyy="0.0001" izz="0.00012" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.02"/>
      <geometry><cylinder radius="0.04" length="0.09"/></geometry>
      <material name="dark"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.02"/>
      <geometry><cylinder radius="0.04" length="0.09"/></geometry>
    </collision>
  </link>
  <joint name="laser_joint" type="fixed">
    <parent link="base_link"/>
    <child link="laser"/>
    <origin xyz="0.04 0 0.14"/>
  </joint>

  <link name="imu_link"/>
  <joint name="imu_joint" type="fixed">
    <parent link="base_link"/>
    <child link="imu_link"/>
    <origin xyz="-0.05 0 0.05"/>
  </joint>
</robot>
