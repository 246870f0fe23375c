<!-- A quadrotor of 1 kg. A control is a rotor's thrust in newtons, and its drag turns the body. -->
<mujoco model="drone">
  <default>
    <motor ctrlrange="0 8"/>
    <site type="cylinder" size="0.08 0.002" rgba="0.3 0.3 0.3 0.5"/>
  </default>
  <worldbody>
    <body name="frame" pos="0 0 0.02">
      <freejoint/>
      <geom type="box" size="0.12 0.12 0.02" mass="1" rgba="0.9 0.5 0.1 1"/>
      <site name="front_left" pos="0.15 0.15 0.02"/>
      <site name="front_right" pos="0.15 -0.15 0.02"/>
      <site name="rear_left" pos="-0.15 0.15 0.02"/>
      <site name="rear_right" pos="-0.15 -0.15 0.02"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="front_left" site="front_left" gear="0 0 1 0 0 0.02"/>
    <motor name="front_right" site="front_right" gear="0 0 1 0 0 -0.02"/>
    <motor name="rear_left" site="rear_left" gear="0 0 1 0 0 -0.02"/>
    <motor name="rear_right" site="rear_right" gear="0 0 1 0 0 0.02"/>
  </actuator>
</mujoco>
