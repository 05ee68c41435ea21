# Unitree H1, with the policy of yang-zj1026/NaVILA-Bench. It sees the ground: see docs/perception.md.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 2
description: ${BIPED_ADAPT_ROBOTS}/navila_h1/robot.xml
models: ../../models/navila_h1
base_link: pelvis
imu_link: torso_link
imu_position_m: [-0.04452, -0.01891, 0.27756]
feet:
  left: {link: left_ankle_link, sole_m: [[0.14, 0.03, -0.07], [0.14, -0.03, -0.07], [-0.035, 0, -0.07]]}
  right: {link: right_ankle_link, sole_m: [[0.14, 0.03, -0.07], [0.14, -0.03, -0.07], [-0.035, 0, -0.07]]}
joints:
  - {name: left_hip_yaw, default_rad: 0, kp: 150, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: right_hip_yaw, default_rad: 0, kp: 150, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: torso, default_rad: 0, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: left_hip_roll, default_rad: 0, kp: 150, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: right_hip_roll, default_rad: 0, kp: 150, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: left_shoulder_pitch, default_rad: 0.28, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: right_shoulder_pitch, default_rad: 0.28, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: left_hip_pitch, default_rad: -0.28, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: right_hip_pitch, default_rad: -0.28, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: left_shoulder_roll, default_rad: 0, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: right_shoulder_roll, default_rad: 0, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: left_knee, default_rad: 0.79, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: right_knee, default_rad: 0.79, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 300}
  - {name: left_shoulder_yaw, default_rad: 0, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: right_shoulder_yaw, default_rad: 0, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: left_ankle, default_rad: -0.52, kp: 20, kd: 4, passive_kd: 4, torque_limit_nm: 100}
  - {name: right_ankle, default_rad: -0.52, kp: 20, kd: 4, passive_kd: 4, torque_limit_nm: 100}
  - {name: left_elbow, default_rad: 0.52, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
  - {name: right_elbow, default_rad: 0.52, kp: 40, kd: 10, passive_kd: 10, torque_limit_nm: 300}
policy:
  file: ${BIPED_ADAPT_ROBOTS}/navila_h1/policy.jit
  observation:
    - {term: linear_velocity}
    - {term: angular_velocity}
    - {term: gravity}
    - {term: command}
    - {term: joint_position}
    - {term: joint_velocity}
    - {term: last_action}
    - {term: height_scan, frame: torso_link, grid: {size_m: [1.6, 1], resolution_m: 0.1}, offset: -0.5, clip: [-1, 1]}
  period_s: 0.02
  stride_s: 0.4
  action_scale: 0.5
command: {min: [0, 0, -1], max: [1, 0, 1]}
