<?xml version="1.0"?>
<!-- strider: a 20 kg biped with 0.56 m legs, made of primitive shapes. Each link's inertia is that
     of its first visual as a uniform solid. Rotor inertia is in the profile: URDF has no field for it. -->
<robot name="strider">
  <mujoco><compiler discardvisual="false" fusestatic="false"/></mujoco>
  <material name="shell"><color rgba="0.16 0.45 0.70 1"/></material>
  <material name="limb"><color rgba="0.82 0.84 0.86 1"/></material>
  <material name="motor"><color rgba="0.18 0.19 0.21 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0.13"/><mass value="9"/>
      <inertia ixx="0.111" iyy="0.0867" izz="0.0624" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.13"/><geometry><box size="0.16 0.24 0.3"/></geometry><material name="shell"/></visual>
    <visual><origin xyz="0.08 0 0.22"/><geometry><box size="0.02 0.14 0.04"/></geometry><material name="motor"/></visual>
    <collision><origin xyz="0 0 0.13"/><geometry><box size="0.16 0.24 0.3"/></geometry></collision>
  </link>

  <joint name="left_hip_yaw" type="revolute">
    <parent link="base_link"/><child link="left_hip_yaw_link"/>
    <origin xyz="0 0.09 -0.04"/><axis xyz="0 0 1"/>
    <limit lower="-0.7" upper="0.7" effort="40" velocity="25"/><dynamics damping="0.05"/>
  </joint>
  <link name="left_hip_yaw_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.7"/>
      <inertia ixx="0.000402" iyy="0.000402" izz="0.000617" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><cylinder radius="0.042" length="0.04"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="left_hip_roll" type="revolute">
    <parent link="left_hip_yaw_link"/><child link="left_hip_roll_link"/>
    <origin xyz="0 0 -0.06"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.7" effort="60" velocity="20"/><dynamics damping="0.05"/>
  </joint>
  <link name="left_hip_roll_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.9"/>
      <inertia ixx="0.000794" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.042" length="0.09"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="left_hip_pitch" type="revolute">
    <parent link="left_hip_roll_link"/><child link="left_thigh"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.8" upper="0.9" effort="60" velocity="20"/><dynamics damping="0.05"/>
  </joint>
  <link name="left_thigh">
    <inertial>
      <origin xyz="0 0 -0.13"/><mass value="2"/>
      <inertia ixx="0.0119" iyy="0.0119" izz="0.0013" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.13"/><geometry><cylinder radius="0.036" length="0.26"/></geometry><material name="limb"/></visual>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.048" length="0.09"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="left_knee" type="revolute">
    <parent link="left_thigh"/><child link="left_shank"/>
    <origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.2" effort="80" velocity="20"/><dynamics damping="0.05"/>
  </joint>
  <link name="left_shank">
    <inertial>
      <origin xyz="0 0 -0.13"/><mass value="1.2"/>
      <inertia ixx="0.00696" iyy="0.00696" izz="0.000406" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.13"/><geometry><cylinder radius="0.026" length="0.26"/></geometry><material name="limb"/></visual>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.042" length="0.08"/></geometry><material name="motor"/></visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.042"/></geometry></collision>
  </link>
  <joint name="left_ankle_pitch" type="revolute">
    <parent link="left_shank"/><child link="left_ankle_link"/>
    <origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="0.7" effort="30" velocity="25"/><dynamics damping="0.05"/>
  </joint>
  <link name="left_ankle_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.2"/>
      <inertia ixx="7.05e-05" iyy="5.76e-05" izz="7.05e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.024" length="0.05"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="left_ankle_roll" type="revolute">
    <parent link="left_ankle_link"/><child link="left_foot"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="20" velocity="25"/><dynamics damping="0.05"/>
  </joint>
  <link name="left_foot">
    <inertial>
      <origin xyz="0.02 0 -0.0325"/><mass value="0.5"/>
      <inertia ixx="0.000293" iyy="0.00138" izz="0.00162" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.02 0 -0.0325"/><geometry><box size="0.18 0.08 0.025"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.02 0 -0.0325"/><geometry><box size="0.18 0.08 0.025"/></geometry></collision>
  </link>

  <joint name="right_hip_yaw" type="revolute">
    <parent link="base_link"/><child link="right_hip_yaw_link"/>
    <origin xyz="0 -0.09 -0.04"/><axis xyz="0 0 1"/>
    <limit lower="-0.7" upper="0.7" effort="40" velocity="25"/><dynamics damping="0.05"/>
  </joint>
  <link name="right_hip_yaw_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.7"/>
      <inertia ixx="0.000402" iyy="0.000402" izz="0.000617" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><cylinder radius="0.042" length="0.04"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="right_hip_roll" type="revolute">
    <parent link="right_hip_yaw_link"/><child link="right_hip_roll_link"/>
    <origin xyz="0 0 -0.06"/><axis xyz="1 0 0"/>
    <limit lower="-0.7" upper="0.45" effort="60" velocity="20"/><dynamics damping="0.05"/>
  </joint>
  <link name="right_hip_roll_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.9"/>
      <inertia ixx="0.000794" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="0 1.5708 0"/><geometry><cylinder radius="0.042" length="0.09"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="right_hip_pitch" type="revolute">
    <parent link="right_hip_roll_link"/><child link="right_thigh"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.8" upper="0.9" effort="60" velocity="20"/><dynamics damping="0.05"/>
  </joint>
  <link name="right_thigh">
    <inertial>
      <origin xyz="0 0 -0.13"/><mass value="2"/>
      <inertia ixx="0.0119" iyy="0.0119" izz="0.0013" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.13"/><geometry><cylinder radius="0.036" length="0.26"/></geometry><material name="limb"/></visual>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.048" length="0.09"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="right_knee" type="revolute">
    <parent link="right_thigh"/><child link="right_shank"/>
    <origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="0" upper="2.2" effort="80" velocity="20"/><dynamics damping="0.05"/>
  </joint>
  <link name="right_shank">
    <inertial>
      <origin xyz="0 0 -0.13"/><mass value="1.2"/>
      <inertia ixx="0.00696" iyy="0.00696" izz="0.000406" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.13"/><geometry><cylinder radius="0.026" length="0.26"/></geometry><material name="limb"/></visual>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.042" length="0.08"/></geometry><material name="motor"/></visual>
    <collision><origin xyz="0 0 0"/><geometry><sphere radius="0.042"/></geometry></collision>
  </link>
  <joint name="right_ankle_pitch" type="revolute">
    <parent link="right_shank"/><child link="right_ankle_link"/>
    <origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="0.7" effort="30" velocity="25"/><dynamics damping="0.05"/>
  </joint>
  <link name="right_ankle_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.2"/>
      <inertia ixx="7.05e-05" iyy="5.76e-05" izz="7.05e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0" rpy="1.5708 0 0"/><geometry><cylinder radius="0.024" length="0.05"/></geometry><material name="motor"/></visual>
  </link>
  <joint name="right_ankle_roll" type="revolute">
    <parent link="right_ankle_link"/><child link="right_foot"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" effort="20" velocity="25"/><dynamics damping="0.05"/>
  </joint>
  <link name="right_foot">
    <inertial>
      <origin xyz="0.02 0 -0.0325"/><mass value="0.5"/>
      <inertia ixx="0.000293" iyy="0.00138" izz="0.00162" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.02 0 -0.0325"/><geometry><box size="0.18 0.08 0.025"/></geometry><material name="shell"/></visual>
    <collision><origin xyz="0.02 0 -0.0325"/><geometry><box size="0.18 0.08 0.025"/></geometry></collision>
  </link>
</robot>
