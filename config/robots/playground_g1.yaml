# Unitree G1 with 29 joints, and the policy of google-deepmind/mujoco_playground, which tracks poorly.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 1
description: ${BIPED_ADAPT_ROBOTS}/playground_g1/robot.xml
models: ../../models/playground_g1
base_link: pelvis
imu_link: pelvis
imu_position_m: [0.04525, 0, -0.08339]
damping_is_kd: true
feet:
  left:
    link: left_ankle_roll_link
    sole_m: [[0.13, 0.03, -0.037], [0.13, -0.03, -0.037], [-0.05, 0.03, -0.037], [-0.05, -0.03, -0.037]]
  right:
    link: right_ankle_roll_link
    sole_m: [[0.13, 0.03, -0.037], [0.13, -0.03, -0.037], [-0.05, 0.03, -0.037], [-0.05, -0.03, -0.037]]
joints:
  - {name: left_hip_pitch_joint, default_rad: -0.312, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: left_hip_roll_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 139}
  - {name: left_hip_yaw_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: left_knee_joint, default_rad: 0.669, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 139}
  - {name: left_ankle_pitch_joint, default_rad: -0.363, kp: 20, kd: 1, passive_kd: 1, torque_limit_nm: 50}
  - {name: left_ankle_roll_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 50}
  - {name: right_hip_pitch_joint, default_rad: -0.312, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: right_hip_roll_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 139}
  - {name: right_hip_yaw_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: right_knee_joint, default_rad: 0.669, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 139}
  - {name: right_ankle_pitch_joint, default_rad: -0.363, kp: 20, kd: 1, passive_kd: 1, torque_limit_nm: 50}
  - {name: right_ankle_roll_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 50}
  - {name: waist_yaw_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 88}
  - {name: waist_roll_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 50}
  - {name: waist_pitch_joint, default_rad: 0.073, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 50}
  - {name: left_shoulder_pitch_joint, default_rad: 0.2, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: left_shoulder_roll_joint, default_rad: 0.2, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: left_shoulder_yaw_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: left_elbow_joint, default_rad: 0.6, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: left_wrist_roll_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 25}
  - {name: left_wrist_pitch_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5}
  - {name: left_wrist_yaw_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5}
  - {name: right_shoulder_pitch_joint, default_rad: 0.2, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: right_shoulder_roll_joint, default_rad: -0.2, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: right_shoulder_yaw_joint, default_rad: 0, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: right_elbow_joint, default_rad: 0.6, kp: 75, kd: 2, passive_kd: 2, torque_limit_nm: 25}
  - {name: right_wrist_roll_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 25}
  - {name: right_wrist_pitch_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5}
  - {name: right_wrist_yaw_joint, default_rad: 0, kp: 2, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5}
policy:
  file: ${BIPED_ADAPT_ROBOTS}/playground_g1/policy.onnx
  period_s: 0.02
  stride_s: 0.66666667
  action_scale: 0.5
  observation:
    - {term: linear_velocity, frame: imu}
    - {term: angular_velocity}
    - {term: gravity}
    - {term: command}
    - {term: joint_position}
    - {term: joint_velocity}
    - {term: last_action}
    - {term: phase_cos, offsets_rad: [0, 3.14159265]}
    - {term: phase_sin, offsets_rad: [0, 3.14159265]}
command: {min: [-1, -0.5, -1], max: [1, 0.5, 1]}
