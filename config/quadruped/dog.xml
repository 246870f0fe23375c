<!-- A dog of 11 kg, with a torque motor at each of its twelve joints. -->
<mujoco model="dog">
  <compiler angle="radian"/>
  <default>
    <joint axis="0 1 0" damping="0.05" armature="0.01" range="-2.7 2.7"/>
    <geom type="capsule" size="0.018" fromto="0 0 0 0 0 -0.2" rgba="0.25 0.25 0.3 1"/>
    <motor ctrlrange="-25 25"/>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.3">
      <freejoint/>
      <geom type="box" size="0.07 0.05" fromto="-0.22 0 0 0.22 0 0" mass="6" rgba="0.9 0.5 0.1 1"/>
      <body name="fl_thigh" pos="0.18 0.1 0">
        <joint name="fl_roll" axis="1 0 0" range="-0.8 0.8"/>
        <joint name="fl_hip"/>
        <geom mass="1"/>
        <body name="fl_shank" pos="0 0 -0.2"><joint name="fl_knee"/><geom mass="0.25"/></body>
      </body>
      <body name="fr_thigh" pos="0.18 -0.1 0">
        <joint name="fr_roll" axis="1 0 0" range="-0.8 0.8"/>
        <joint name="fr_hip"/>
        <geom mass="1"/>
        <body name="fr_shank" pos="0 0 -0.2"><joint name="fr_knee"/><geom mass="0.25"/></body>
      </body>
      <body name="hl_thigh" pos="-0.18 0.1 0">
        <joint name="hl_roll" axis="1 0 0" range="-0.8 0.8"/>
        <joint name="hl_hip"/>
        <geom mass="1"/>
        <body name="hl_shank" pos="0 0 -0.2"><joint name="hl_knee"/><geom mass="0.25"/></body>
      </body>
      <body name="hr_thigh" pos="-0.18 -0.1 0">
        <joint name="hr_roll" axis="1 0 0" range="-0.8 0.8"/>
        <joint name="hr_hip"/>
        <geom mass="1"/>
        <body name="hr_shank" pos="0 0 -0.2"><joint name="hr_knee"/><geom mass="0.25"/></body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="fl_roll"/><motor joint="fl_hip"/><motor joint="fl_knee"/>
    <motor joint="fr_roll"/><motor joint="fr_hip"/><motor joint="fr_knee"/>
    <motor joint="hl_roll"/><motor joint="hl_hip"/><motor joint="hl_knee"/>
    <motor joint="hr_roll"/><motor joint="hr_hip"/><motor joint="hr_knee"/>
  </actuator>
</mujoco>
