<?xml version="1.0"?>
<!-- A desk arm of four joints, with two fingers. At zero it points straight up. -->
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="bar" params="name x y z mass rgba:='0.9 0.5 0.1 1'">
    <link name="${name}">
      <visual>
        <origin xyz="0 0 ${z / 2}"/>
        <geometry><box size="${x} ${y} ${z}"/></geometry>
        <material name="${name}"><color rgba="${rgba}"/></material>
      </visual>
      <collision>
        <origin xyz="0 0 ${z / 2}"/>
        <geometry><box size="${x} ${y} ${z}"/></geometry>
      </collision>
      <inertial>
        <origin xyz="0 0 ${z / 2}"/>
        <mass value="${mass}"/>
        <inertia ixx="${mass * (y * y + z * z) / 12}" iyy="${mass * (x * x + z * z) / 12}"
                 izz="${mass * (x * x + y * y) / 12}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
    </link>
  </xacro:macro>

  <xacro:macro name="hinge" params="name parent child up axis effort">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="0 0 ${up}"/>
      <axis xyz="${axis}"/>
      <limit lower="-2.6" upper="2.6" effort="${effort}" velocity="3"/>
    </joint>
  </xacro:macro>

  <xacro:macro name="finger" params="side sign">
    <xacro:bar name="${side}_finger" x="0.02" y="0.008" z="0.07" mass="0.03" rgba="0.2 0.2 0.2 1"/>
    <joint name="${side}_finger_joint" type="prismatic">
      <parent link="hand"/>
      <child link="${side}_finger"/>
      <origin xyz="0 ${sign * 0.004} 0.06"/>
      <axis xyz="0 ${sign} 0"/>
      <limit lower="0" upper="0.04" effort="40" velocity="0.1"/>
      <xacro:if value="${sign == -1}"><mimic joint="left_finger_joint"/></xacro:if>
    </joint>
  </xacro:macro>

  <link name="world"/>
  <joint name="mount" type="fixed"><parent link="world"/><child link="base"/></joint>
  <xacro:bar name="base" x="0.14" y="0.14" z="0.08" mass="3" rgba="0.3 0.3 0.3 1"/>
  <xacro:bar name="turret" x="0.08" y="0.08" z="0.07" mass="1"/>
  <xacro:bar name="upper_arm" x="0.05" y="0.05" z="0.3" mass="1"/>
  <xacro:bar name="forearm" x="0.04" y="0.04" z="0.3" mass="0.7"/>
  <xacro:bar name="hand" x="0.04" y="0.1" z="0.06" mass="0.3"/>
  <xacro:hinge name="waist" parent="base" child="turret" up="0.08" axis="0 0 1" effort="30"/>
  <xacro:hinge name="shoulder" parent="turret" child="upper_arm" up="0.07" axis="0 1 0" effort="30"/>
  <xacro:hinge name="elbow" parent="upper_arm" child="forearm" up="0.3" axis="0 1 0" effort="20"/>
  <xacro:hinge name="wrist" parent="forearm" child="hand" up="0.3" axis="0 1 0" effort="5"/>
  <xacro:finger side="left" sign="1"/>
  <xacro:finger side="right" sign="-1"/>

  <!-- Only `fibril-sim import` reads this. -->
  <ros2_control name="arm" type="system">
    <hardware><plugin>mock_components/GenericSystem</plugin></hardware>
    <xacro:macro name="commanded" params="name start">
      <joint name="${name}">
        <command_interface name="position"/>
        <state_interface name="position"><param name="initial_value">${start}</param></state_interface>
        <state_interface name="velocity"/>
      </joint>
    </xacro:macro>
    <xacro:commanded name="waist" start="0"/>
    <xacro:commanded name="shoulder" start="0.2"/>
    <xacro:commanded name="elbow" start="1.5"/>
    <xacro:commanded name="wrist" start="1.44"/>
    <xacro:commanded name="left_finger_joint" start="0.04"/>
  </ros2_control>
</robot>
