<?xml version="1.0"?>
<!-- strider with a 1.6 kg arm on its chest. -->
<robot name="strider_arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="strider.urdf"/>

  <!-- A joint and the rod that it turns, which lies along x. -->
  <xacro:macro name="segment" params="joint parent link origin axis lower upper effort length radius mass">
    <joint name="${joint}" type="revolute">
      <parent link="${parent}"/><child link="${link}"/>
      <origin xyz="${origin}"/><axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" effort="${effort}" velocity="20"/><dynamics damping="0.02"/>
    </joint>
    <xacro:property name="across" value="${mass * (3 * radius**2 + length**2) / 12}"/>
    <link name="${link}">
      <inertial>
        <origin xyz="${length / 2} 0 0"/><mass value="${mass}"/>
        <inertia ixx="${mass * radius**2 / 2}" iyy="${across}" izz="${across}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <visual>
        <origin xyz="${length / 2} 0 0" rpy="0 1.5708 0"/>
        <geometry><cylinder radius="${radius}" length="${length}"/></geometry><material name="limb"/>
      </visual>
    </link>
  </xacro:macro>

  <xacro:segment joint="shoulder_yaw" parent="base_link" link="shoulder" origin="0.08 0 0.16" axis="0 0 1"
                 lower="-1.3" upper="1.3" effort="20" length="0.03" radius="0.04" mass="0.55"/>
  <xacro:segment joint="shoulder_pitch" parent="shoulder" link="upper_arm" origin="0.03 0 0" axis="0 1 0"
                 lower="-1.0" upper="1.65" effort="20" length="0.25" radius="0.025" mass="0.5"/>
  <xacro:segment joint="elbow" parent="upper_arm" link="forearm" origin="0.25 0 0" axis="0 1 0"
                 lower="-2.7" upper="-0.2" effort="15" length="0.25" radius="0.02" mass="0.35"/>
  <xacro:segment joint="wrist" parent="forearm" link="palm" origin="0.25 0 0" axis="0 1 0"
                 lower="-1.7" upper="1.7" effort="6" length="0.06" radius="0.025" mass="0.2"/>
  <joint name="hand_mount" type="fixed"><parent link="palm"/><child link="hand"/><origin xyz="0.06 0 0"/></joint>
  <link name="hand">
    <inertial><mass value="0.001"/><inertia ixx="1e-7" iyy="1e-7" izz="1e-7" ixy="0" ixz="0" iyz="0"/></inertial>
  </link>
</robot>
