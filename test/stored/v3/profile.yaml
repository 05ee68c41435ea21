version: 2
description: ../../../urdf/strider.urdf
models: ../../../models/strider
base_link: base_link
imu_link: base_link
feet:
  left:
    link: left_foot
    sole_m: &sole [[0.11, 0.04, -0.045], [0.11, -0.04, -0.045], [-0.07, 0.04, -0.045], [-0.07, -0.04, -0.045]]
  right: {link: right_foot, sole_m: *sole}
joints:
  - {name: left_hip_yaw, default_rad: 0, kp: 50, kd: 1.5, passive_kd: 1.5, torque_limit_nm: 40, armature_kg_m2: 0.015}
  - {name: left_hip_roll, default_rad: 0, kp: 80, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 60, armature_kg_m2: 0.025}
  - {name: left_hip_pitch, default_rad: -0.35, kp: 80, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 60, armature_kg_m2: 0.025}
  - {name: left_knee, default_rad: 0.7, kp: 100, kd: 3, passive_kd: 3, torque_limit_nm: 80, armature_kg_m2: 0.035}
  - {name: left_ankle_pitch, default_rad: -0.35, kp: 30, kd: 1.2, passive_kd: 1.2, torque_limit_nm: 30, armature_kg_m2: 0.01}
  - {name: left_ankle_roll, default_rad: 0, kp: 20, kd: 0.8, passive_kd: 0.8, torque_limit_nm: 20, armature_kg_m2: 0.01}
  - {name: right_hip_yaw, default_rad: 0, kp: 50, kd: 1.5, passive_kd: 1.5, torque_limit_nm: 40, armature_kg_m2: 0.015}
  - {name: right_hip_roll, default_rad: 0, kp: 80, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 60, armature_kg_m2: 0.025}
  - {name: right_hip_pitch, default_rad: -0.35, kp: 80, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 60, armature_kg_m2: 0.025}
  - {name: right_knee, default_rad: 0.7, kp: 100, kd: 3, passive_kd: 3, torque_limit_nm: 80, armature_kg_m2: 0.035}
  - {name: right_ankle_pitch, default_rad: -0.35, kp: 30, kd: 1.2, passive_kd: 1.2, torque_limit_nm: 30, armature_kg_m2: 0.01}
  - {name: right_ankle_roll, default_rad: 0, kp: 20, kd: 0.8, passive_kd: 0.8, torque_limit_nm: 20, armature_kg_m2: 0.01}
policy:
  file: ../../../models/strider/policy.onnx
  period_s: 0.02
  stride_s: 0.6
  action_scale: 0.25
  action_clip: [[-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8], [-9, 8]]
  # No linear velocity: the robot's balance does not depend on the estimator's.
  observation:
    - {term: angular_velocity, scale: 0.5}
    - {term: gravity, scale: [4, 4, 1]}
    - {term: command, scale: [2, 2, 1]}
    - {term: joint_position, scale: 3}
    - {term: joint_velocity, scale: 0.2}
    - {term: last_action, scale: 0.5}
    - {term: phase_sin}
    - {term: phase_cos}
command: {min: [-0.8, -0.6, -1.0], max: [1.1, 0.6, 1.0]}
