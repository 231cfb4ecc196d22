<?xml version="1.0"?>
<package format="3">
  <name>nav2_msgs</name>
  <version>0.0.0</version>
  <description>nav2_msgs/srv/SetInitialPose, for machines whose ROS comes from wheels, which lack it.</description>
  <maintainer email="maintainers@example.invalid">The ekf_localizer maintainers</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
