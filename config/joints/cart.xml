<!-- A chassis with a wheel and a drawer. cart.urdf and cart.usda describe the same. -->
<mujoco model="cart">
  <worldbody>
    <body name="chassis">
      <freejoint/>
      <geom type="box" size="0.2 0.15 0.05" mass="5"/>
      <body name="wheel" pos="0 0.18 -0.05">
        <joint name="wheel_joint" axis="0 1 0"/>
        <geom type="cylinder" size="0.05 0.015" zaxis="0 1 0" mass="0.5"/>
      </body>
      <body name="drawer" pos="0 0 0.08">
        <joint name="drawer_joint" type="slide" axis="1 0 0" range="0 0.25" actuatorfrcrange="-50 50"/>
        <geom type="box" size="0.15 0.1 0.025" mass="1"/>
      </body>
    </body>
  </worldbody>
</mujoco>
