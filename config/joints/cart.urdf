<?xml version="1.0"?>
<!-- A chassis with a wheel and a drawer. cart.xml and cart.usda describe the same. -->
<robot name="cart">
  <link name="chassis">
    <inertial>
      <mass value="5"/>
      <inertia ixx="0.04167" iyy="0.07083" izz="0.10417" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="0.4 0.3 0.1"/></geometry></visual>
    <collision><geometry><box size="0.4 0.3 0.1"/></geometry></collision>
  </link>
  <link name="wheel">
    <inertial>
      <mass value="0.5"/>
      <inertia ixx="0.00035" iyy="0.000625" izz="0.00035" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.05" length="0.03"/></geometry>
    </visual>
    <collision>
      <origin rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.05" length="0.03"/></geometry>
    </collision>
  </link>
  <link name="drawer">
    <inertial>
      <mass value="1"/>
      <inertia ixx="0.00354" iyy="0.00771" izz="0.01083" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><geometry><box size="0.3 0.2 0.05"/></geometry></visual>
    <collision><geometry><box size="0.3 0.2 0.05"/></geometry></collision>
  </link>
  <joint name="wheel_joint" type="continuous">
    <parent link="chassis"/>
    <child link="wheel"/>
    <origin xyz="0 0.18 -0.05"/>
    <axis xyz="0 1 0"/>
  </joint>
  <joint name="drawer_joint" type="prismatic">
    <parent link="chassis"/>
    <child link="drawer"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="1 0 0"/>
    <limit lower="0" upper="0.25" effort="50" velocity="0.5"/>
  </joint>
</robot>
