<mujoco model="arm and vase">
  <option timestep="0.01" integrator="implicitfast"/>
  <visual>
    <global azimuth="115" elevation="-38"/>
    <headlight ambient=".45 .45 .45" diffuse=".45 .45 .45"/>
  </visual>
  <asset>
    <texture type="skybox" builtin="flat" rgb1=".16 .19 .25" rgb2=".16 .19 .25" width="8" height="48"/>
  </asset>
  <statistic extent="0.9" center="0.15 0 0.05"/>
  <default>
    <joint axis="0 0 1" damping="0.9" armature="0.03"/>
    <default class="arm"><geom type="capsule" size=".018" rgba=".25 .45 .85 1"/></default>
  </default>
  <worldbody>
    <light pos="0.3 -0.4 1.5" dir="-0.1 0.3 -1" diffuse=".4 .4 .4"/>
    <geom name="table" type="plane" size=".8 .8 .02" rgba=".78 .68 .54 1"/>
    <geom name="post" type="cylinder" pos="0 0 .07" size=".03 .07" rgba=".35 .38 .45 1"
          contype="0" conaffinity="0"/>
    <body name="upper arm" pos="0 0 .15">
      <joint name="shoulder" range="-100 100"/>
      <geom class="arm" fromto="0 0 0 .22 0 0"/>
      <body name="forearm" pos=".22 0 0">
        <joint name="elbow" range="-150 150"/>
        <geom class="arm" fromto="0 0 0 .22 0 0"/>
        <site name="hand" pos=".22 0 0" size=".024" rgba=".95 .95 .95 1"/>
      </body>
    </body>
    <body name="vase" pos=".41 0 .1">
      <freejoint/>
      <geom type="cylinder" size=".028 .1" mass=".08" rgba=".9 .35 .15 1"/>
    </body>
    <body name="target" mocap="true" pos=".2 .33 .15">
      <geom size=".03" rgba=".2 .8 .4 .7" contype="0" conaffinity="0"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="shoulder" joint="shoulder" gear="1.6" ctrlrange="-1 1"/>
    <motor name="elbow" joint="elbow" gear="2.2" ctrlrange="-1 1"/>
  </actuator>
</mujoco>
