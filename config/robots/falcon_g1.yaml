# Unitree G1 with 29 joints, and the policy of LeCAR-Lab/FALCON, which walks while its arms do as they are told.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 2
description: ${BIPED_ADAPT_ROBOTS}/unitree_g1_29/robot.xml
models: ../../models/falcon_g1
base_link: pelvis
imu_link: pelvis
imu_position_m: [0.04525, 0, -0.08339]
feet:
  left:
    link: left_ankle_roll_link
    sole_m: &sole [[0.12, 0.03, -0.035], [0.12, -0.03, -0.035], [-0.05, 0.025, -0.035], [-0.05, -0.025, -0.035]]
  right: {link: right_ankle_roll_link, sole_m: *sole}
# The arms' driven gains are those of Unitree's teleoperation.
joints:
  - {name: left_hip_pitch_joint, default_rad: -0.1, kp: 100, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 88}
  - {name: left_hip_roll_joint, default_rad: 0, kp: 100, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 88}
  - {name: left_hip_yaw_joint, default_rad: 0, kp: 100, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 88}
  - {name: left_knee_joint, default_rad: 0.3, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 139}
  - {name: left_ankle_pitch_joint, default_rad: -0.2, kp: 20, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 50}
  - {name: left_ankle_roll_joint, default_rad: 0, kp: 20, kd: 0.1, passive_kd: 0.1, torque_limit_nm: 50}
  - {name: right_hip_pitch_joint, default_rad: -0.1, kp: 100, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 88}
  - {name: right_hip_roll_joint, default_rad: 0, kp: 100, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 88}
  - {name: right_hip_yaw_joint, default_rad: 0, kp: 100, kd: 2.5, passive_kd: 2.5, torque_limit_nm: 88}
  - {name: right_knee_joint, default_rad: 0.3, kp: 200, kd: 5, passive_kd: 5, torque_limit_nm: 139}
  - {name: right_ankle_pitch_joint, default_rad: -0.2, kp: 20, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 50}
  - {name: right_ankle_roll_joint, default_rad: 0, kp: 20, kd: 0.1, passive_kd: 0.1, torque_limit_nm: 50}
  - {name: waist_yaw_joint, default_rad: 0, kp: 300, kd: 5, passive_kd: 5, torque_limit_nm: 88}
  - {name: waist_roll_joint, default_rad: 0, kp: 300, kd: 5, passive_kd: 5, torque_limit_nm: 50}
  - {name: waist_pitch_joint, default_rad: 0, kp: 300, kd: 5, passive_kd: 5, torque_limit_nm: 50}
  - {name: left_shoulder_pitch_joint, default_rad: 0, kp: 90, kd: 2, passive_kd: 2, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: left_shoulder_roll_joint, default_rad: 0, kp: 60, kd: 1, passive_kd: 1, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: left_shoulder_yaw_joint, default_rad: 0, kp: 20, kd: 0.4, passive_kd: 0.4, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: left_elbow_joint, default_rad: 0, kp: 60, kd: 1, passive_kd: 1, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: left_wrist_roll_joint, default_rad: 0, kp: 4, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 25,
    driven_kp: 40, driven_kd: 1.5}
  - {name: left_wrist_pitch_joint, default_rad: 0, kp: 4, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5,
    driven_kp: 40, driven_kd: 1.5}
  - {name: left_wrist_yaw_joint, default_rad: 0, kp: 4, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5,
    driven_kp: 40, driven_kd: 1.5}
  - {name: right_shoulder_pitch_joint, default_rad: 0, kp: 90, kd: 2, passive_kd: 2, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: right_shoulder_roll_joint, default_rad: 0, kp: 60, kd: 1, passive_kd: 1, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: right_shoulder_yaw_joint, default_rad: 0, kp: 20, kd: 0.4, passive_kd: 0.4, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: right_elbow_joint, default_rad: 0, kp: 60, kd: 1, passive_kd: 1, torque_limit_nm: 25,
    driven_kp: 80, driven_kd: 3}
  - {name: right_wrist_roll_joint, default_rad: 0, kp: 4, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 25,
    driven_kp: 40, driven_kd: 1.5}
  - {name: right_wrist_pitch_joint, default_rad: 0, kp: 4, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5,
    driven_kp: 40, driven_kd: 1.5}
  - {name: right_wrist_yaw_joint, default_rad: 0, kp: 4, kd: 0.2, passive_kd: 0.2, torque_limit_nm: 5,
    driven_kp: 40, driven_kd: 1.5}
arms:
  right:
    joints: [right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
      right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
    hand_link: right_wrist_yaw_link
    hand_position_m: [0.1, 0, 0]
  left:
    joints: [left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
      left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint]
    hand_link: left_wrist_yaw_link
    hand_position_m: [0.1, 0, 0]
policy:
  file: ${BIPED_ADAPT_ROBOTS}/falcon_g1/policy.onnx
  period_s: 0.02
  stride_s: 0.55
  action_scale: 0.25
  action_clip: 100
  target_clip_rad: [
    [-2.5307, 2.8798], [-0.5236, 2.9671], [-2.7576, 2.7576], [-0.087267, 2.8798],
    [-0.87267, 0.5236], [-0.2618, 0.2618],
    [-2.5307, 2.8798], [-2.9671, 0.5236], [-2.7576, 2.7576], [-0.087267, 2.8798],
    [-0.87267, 0.5236], [-0.2618, 0.2618],
    [-2.618, 2.618], [-0.52, 0.52], [-0.52, 0.52],
    [-3.0892, 2.6704], [-1.5882, 2.2515], [-2.618, 2.618], [-1.0472, 2.0944],
    [-1.97222, 1.97222], [-1.61443, 1.61443], [-1.61443, 1.61443],
    [-3.0892, 2.6704], [-2.2515, 1.5882], [-2.618, 2.618], [-1.0472, 2.0944],
    [-1.97222, 1.97222], [-1.61443, 1.61443], [-1.61443, 1.61443]]
  extra_commands:
    height: {default: 0.75, min: 0.5, max: 0.75}
    waist_yaw: {default: 0, min: -1, max: 1}
  observation:
    - {term: last_action}
    - {term: angular_velocity, scale: 0.25}
    - {term: command, parts: [yaw_rate]}
    - {term: command, parts: [height], scale: 2}
    - {term: command, parts: [vx, vy]}
    - {term: moving}
    - {term: command, parts: [waist_yaw]}
    - {term: constant, values: [0, 0]}  # the waist's roll and pitch, which it was never told in training
    - {term: joint_position}
    - {term: joint_velocity, scale: 0.05}
    - {term: gravity}
    - term: arm_reference
      absolute: true
      joints: [left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
        left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
        right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
        right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint]
  history: {length: 5, layout: by_time, order: oldest_first, fill: zeros}
command: {min: [-1, -1, -1], max: [1, 1, 1]}
