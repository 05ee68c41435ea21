# Unitree H1, legs only, with the policy of unitreerobotics/unitree_rl_gym.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 1
description: ${BIPED_ADAPT_ROBOTS}/unitree_h1/robot.xml
models: ../../models/unitree_h1
base_link: pelvis
# The IMU is on the torso, which this description fixes to the pelvis.
imu_link: pelvis
imu_position_m: [-0.04452, -0.01891, 0.27756]
feet:
  left:
    link: left_ankle_link
    sole_m: [[0.1944, 0.012, -0.07], [0.1944, -0.012, -0.07], [-0.0947, 0.012, -0.07], [-0.0947, -0.012, -0.07]]
  right:
    link: right_ankle_link
    sole_m: [[0.1944, 0.012, -0.07], [0.1944, -0.012, -0.07], [-0.0947, 0.012, -0.07], [-0.0947, -0.012, -0.07]]
# The standing gains are unitree_rl_lab's.
joints:
  - {name: left_hip_yaw_joint, default_rad: 0, kp: 150, kd: 2, passive_kd: 2, stand_kp: 200, stand_kd: 5, torque_limit_nm: 200}
  - {name: left_hip_roll_joint, default_rad: 0, kp: 150, kd: 2, passive_kd: 2, stand_kp: 200, stand_kd: 5, torque_limit_nm: 200}
  - {name: left_hip_pitch_joint, default_rad: -0.1, kp: 150, kd: 2, passive_kd: 2, stand_kp: 200, stand_kd: 5, torque_limit_nm: 200}
  - {name: left_knee_joint, default_rad: 0.3, kp: 200, kd: 4, passive_kd: 4, stand_kp: 300, stand_kd: 6, torque_limit_nm: 300}
  - {name: left_ankle_joint, default_rad: -0.2, kp: 40, kd: 2, passive_kd: 2, torque_limit_nm: 40}
  - {name: right_hip_yaw_joint, default_rad: 0, kp: 150, kd: 2, passive_kd: 2, stand_kp: 200, stand_kd: 5, torque_limit_nm: 200}
  - {name: right_hip_roll_joint, default_rad: 0, kp: 150, kd: 2, passive_kd: 2, stand_kp: 200, stand_kd: 5, torque_limit_nm: 200}
  - {name: right_hip_pitch_joint, default_rad: -0.1, kp: 150, kd: 2, passive_kd: 2, stand_kp: 200, stand_kd: 5, torque_limit_nm: 200}
  - {name: right_knee_joint, default_rad: 0.3, kp: 200, kd: 4, passive_kd: 4, stand_kp: 300, stand_kd: 6, torque_limit_nm: 300}
  - {name: right_ankle_joint, default_rad: -0.2, kp: 40, kd: 2, passive_kd: 2, torque_limit_nm: 40}
policy:
  file: ${BIPED_ADAPT_ROBOTS}/unitree_h1/policy.onnx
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
