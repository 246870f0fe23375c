<!-- A living room of 7 m by 5.4 m. -->
<mujoco model="room">
  <option timestep="0.002"/>
  <visual><headlight ambient="0.45 0.45 0.45" diffuse="0.3 0.3 0.3"/></visual>
  <asset>
    <texture type="skybox" builtin="gradient" width="32" height="32"
             rgb1="0.45 0.62 0.85" rgb2="1 1 1"/>
    <texture name="boards" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.8 0.7 0.56" rgb2="0.76 0.65 0.51"/>
    <material name="floor" texture="boards" texuniform="true" texrepeat="2 2"/>
  </asset>
  <default>
    <default class="wall"><geom type="box" rgba="0.9 0.89 0.85 1"/></default>
    <default class="wood"><geom type="box" rgba="0.45 0.3 0.18 1"/></default>
    <default class="leg"><geom type="cylinder" rgba="0.3 0.2 0.12 1"/></default>
    <default class="cloth"><geom type="box" rgba="0.3 0.4 0.6 1"/></default>
  </default>
  <worldbody>
    <light directional="true" dir="0.3 0.4 -1" diffuse="0.45 0.45 0.45"/>
    <geom name="floor" type="plane" size="3.6 2.8 1" material="floor"/>
    <body name="walls">
      <geom class="wall" size="3.6 0.05 0.4" pos="0 2.75 0.4"/>
      <geom class="wall" size="3.6 0.05 0.4" pos="0 -2.75 0.4"/>
      <geom class="wall" size="0.05 2.7 0.4" pos="3.55 0 0.4"/>
      <geom class="wall" size="0.05 2.7 0.4" pos="-3.55 0 0.4"/>
      <geom class="wall" size="0.05 0.6 0.4" pos="2.1 -2.1 0.4"/>
    </body>
    <body name="coffee_table">
      <geom class="wood" size="0.5 0.3 0.02" pos="0 0 0.4"/>
      <geom class="leg" size="0.03 0.19" pos="0.43 0.23 0.19"/>
      <geom class="leg" size="0.03 0.19" pos="-0.43 0.23 0.19"/>
      <geom class="leg" size="0.03 0.19" pos="0.43 -0.23 0.19"/>
      <geom class="leg" size="0.03 0.19" pos="-0.43 -0.23 0.19"/>
    </body>
    <body name="sofa" pos="-0.2 2.25 0">
      <geom class="cloth" size="1 0.4 0.2" pos="0 0 0.2"/>
      <geom class="cloth" size="1 0.1 0.4" pos="0 0.32 0.4"/>
      <geom class="cloth" size="0.1 0.42 0.3" pos="1.1 0 0.3"/>
      <geom class="cloth" size="0.1 0.42 0.3" pos="-1.1 0 0.3"/>
    </body>
    <body name="armchair" pos="-2.6 1.5 0" euler="0 0 50">
      <geom class="cloth" size="0.4 0.4 0.2" pos="0 0 0.2" rgba="0.7 0.35 0.25 1"/>
      <geom class="cloth" size="0.4 0.1 0.4" pos="0 0.35 0.4" rgba="0.7 0.35 0.25 1"/>
    </body>
    <body name="sideboard" pos="-0.3 -2.48 0">
      <geom class="wood" size="0.9 0.2 0.22" pos="0 0 0.22"/>
      <geom type="box" size="0.55 0.02 0.3" pos="0 0 0.78" rgba="0.08 0.08 0.1 1"/>
    </body>
    <body name="bookshelf" pos="-3.3 -1 0">
      <geom class="wood" size="0.18 0.7 0.6" pos="0 0 0.6"/>
    </body>
    <body name="dining_table" pos="2.65 1.2 0">
      <geom class="wood" type="cylinder" size="0.55 0.02" pos="0 0 0.72"/>
      <geom class="leg" size="0.07 0.35" pos="0 0 0.35"/>
      <geom class="cloth" type="cylinder" size="0.18 0.22" pos="0 0.85 0.22"/>
      <geom class="cloth" type="cylinder" size="0.18 0.22" pos="0.1 -0.85 0.22"/>
    </body>
    <body name="plant" pos="3 -2.2 0">
      <geom type="cylinder" size="0.18 0.17" pos="0 0 0.17" rgba="0.7 0.4 0.3 1"/>
      <geom type="ellipsoid" size="0.28 0.28 0.35" pos="0 0 0.66" rgba="0.2 0.5 0.25 1"/>
    </body>
    <body name="ball" pos="-2.2 -1.7 0.16">
      <freejoint/>
      <geom size="0.16" mass="0.3" condim="6" friction="1 0.01 0.002" rgba="0.95 0.75 0.1 1"/>
    </body>
  </worldbody>
</mujoco>
