# Unitree G1, legs only, with the policy of unitreerobotics/unitree_rl_gym.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 1
description: ${BIPED_ADAPT_ROBOTS}/unitree_g1/robot.xml
models: ../../models/unitree_g1
base_link: pelvis
imu_link: pelvis
imu_position_m: [0.04525, 0, -0.08339]
feet:
  left:
    link: left_ankle_roll_link
    sole_m: [[-0.05, 0.025, -0.035], [-0.05, -0.025, -0.035], [0.12, 0.03, -0.035], [0.12, -0.03, -0.035]]
  right:
    link: right_ankle_roll_link
    sole_m: [[-0.05, 0.025, -0.035], [-0.05, -0.025, -0.035], [0.12, 0.03, -0.035], [0.12, -0.03, -0.035]]
joints:
  - {name: left_hip_pitch_joint, default_rad: -0.1, kp: 100, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: left_hip_roll_joint, default_rad: 0, kp: 100, kd: 2, passive_kd: 2, torque_limit_nm: 139}
  - {name: left_hip_yaw_joint, default_rad: 0, kp: 100, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: left_knee_joint, default_rad: 0.3, kp: 150, kd: 4, passive_kd: 4, torque_limit_nm: 139}
  - {name: left_ankle_pitch_joint, default_rad: -0.2, kp: 40, kd: 2, passive_kd: 2, torque_limit_nm: 50}
  - {name: left_ankle_roll_joint, default_rad: 0, kp: 40, kd: 2, passive_kd: 2, torque_limit_nm: 50}
  - {name: right_hip_pitch_joint, default_rad: -0.1, kp: 100, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: right_hip_roll_joint, default_rad: 0, kp: 100, kd: 2, passive_kd: 2, torque_limit_nm: 139}
  - {name: right_hip_yaw_joint, default_rad: 0, kp: 100, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: right_knee_joint, default_rad: 0.3, kp: 150, kd: 4, passive_kd: 4, torque_limit_nm: 139}
  - {name: right_ankle_pitch_joint, default_rad: -0.2, kp: 40, kd: 2, passive_kd: 2, torque_limit_nm: 50}
  - {name: right_ankle_roll_joint, default_rad: 0, kp: 40, kd: 2, passive_kd: 2, torque_limit_nm: 50}
policy:
  file: ${BIPED_ADAPT_ROBOTS}/unitree_g1/policy.onnx
  period_s: 0.02
  stride_s: 0.8
  action_scale: 0.25
  observation:
    - {term: angular_velocity, scale: 0.25}
    - {term: gravity}
    - {term: command, scale: [2, 2, 0.25]}
    - {term: joint_position}
    - {term: joint_velocity, scale: 0.05}
    - {term: last_action}
    - {term: phase_sin}
    - {term: phase_cos}
command: {min: [-1, -1, -1], max: [1, 1, 1]}
