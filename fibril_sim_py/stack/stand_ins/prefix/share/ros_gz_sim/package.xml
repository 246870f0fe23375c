<package format="3">
  <name>ros_gz_sim</name>
  <version>1.0.0</version>
  <description>The stand-in of fibril_sim_py.</description>
  <maintainer email="maintainers@example.invalid">fibril_sim_py maintainers</maintainer>
  <license>Apache-2.0</license>
</package>
