<?xml version="1.0"?>
<!-- A suction cup on an upright slide. -->
<robot name="lift">
  <link name="world"/>
  <joint name="height" type="prismatic">
    <parent link="world"/>
    <child link="cup"/>
    <axis xyz="0 0 1"/>
    <limit lower="0" upper="1" effort="200" velocity="0.5"/>
  </joint>
  <link name="cup">
    <collision><origin xyz="0 0 0.01"/><geometry><cylinder radius="0.03" length="0.02"/></geometry></collision>
    <inertial><mass value="0.5"/><inertia ixx="1e-4" iyy="1e-4" izz="2e-4" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
</robot>
