<?xml version="1.0"?>
<!-- One chassis on the wheels of any base. kind: skid, mecanum, omni3, omni4, swerve or ackermann. -->
<robot name="base" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:arg name="kind" default="mecanum"/>
  <xacro:property name="kind" value="$(arg kind)"/>

  <xacro:macro name="mass" params="kg inertia">
    <inertial>
      <mass value="${kg}"/>
      <inertia ixx="${inertia}" iyy="${inertia}" izz="${inertia}" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <xacro:macro name="solid" params="z:=0 roll:=0 *shape">
    <visual>
      <origin xyz="0 0 ${z}" rpy="${roll} 0 0"/>
      <geometry><xacro:insert_block name="shape"/></geometry>
    </visual>
    <collision>
      <origin xyz="0 0 ${z}" rpy="${roll} 0 0"/>
      <geometry><xacro:insert_block name="shape"/></geometry>
    </collision>
  </xacro:macro>

  <xacro:macro name="wheel" params="name x y yaw:=0 steers:=false">
    <link name="${name}_mount">
      <xacro:mass kg="0.2" inertia="0.0002"/>
    </link>
    <joint name="${name}_steering" type="${'continuous' if steers else 'fixed'}">
      <parent link="base_link"/>
      <child link="${name}_mount"/>
      <origin xyz="${x} ${y} 0" rpy="0 0 ${yaw}"/>
      <axis xyz="0 0 1"/>
      <limit effort="10" velocity="8"/>
    </joint>
    <link name="${name}_wheel">
      <xacro:mass kg="0.4" inertia="0.0006"/>
      <xacro:solid roll="${pi / 2}"><cylinder radius="0.06" length="0.04"/></xacro:solid>
    </link>
    <joint name="${name}" type="continuous">
      <parent link="${name}_mount"/>
      <child link="${name}_wheel"/>
      <axis xyz="0 1 0"/>
      <limit effort="10" velocity="40"/>
    </joint>
  </xacro:macro>

  <link name="base_link">
    <xacro:mass kg="10" inertia="0.15"/>
    <xacro:solid z="0.04"><box size="0.4 0.26 0.1"/></xacro:solid>
  </link>

  <xacro:if value="${kind == 'omni3'}">
    <xacro:wheel name="front" x="0.24" y="0" yaw="${pi / 2}"/>
    <xacro:wheel name="rear_left" x="-0.12" y="0.208" yaw="${7 * pi / 6}"/>
    <xacro:wheel name="rear_right" x="-0.12" y="-0.208" yaw="${11 * pi / 6}"/>
  </xacro:if>
  <xacro:unless value="${kind == 'omni3'}">
    <xacro:property name="toe" value="${pi / 4 if kind == 'omni4' else 0}"/>
    <xacro:property name="front_steers" value="${kind in ('swerve', 'ackermann')}"/>
    <xacro:wheel name="front_left" x="0.17" y="0.2" yaw="${-toe}" steers="${front_steers}"/>
    <xacro:wheel name="front_right" x="0.17" y="-0.2" yaw="${toe}" steers="${front_steers}"/>
    <xacro:wheel name="rear_left" x="-0.17" y="0.2" yaw="${toe}" steers="${kind == 'swerve'}"/>
    <xacro:wheel name="rear_right" x="-0.17" y="-0.2" yaw="${-toe}" steers="${kind == 'swerve'}"/>
  </xacro:unless>
</robot>
