# Booster T1, with the policy of google-deepmind/mujoco_playground.
# Its files are not shipped: see docs/robots.md. Keys: docs/files.md
version: 1
description: ${BIPED_ADAPT_ROBOTS}/booster_t1/robot.xml
models: ../../models/booster_t1
base_link: Trunk
imu_link: Trunk
damping_is_kd: true
feet:
  left:
    link: left_foot_link
    sole_m: [[0.1015, 0.04, -0.03], [0.1015, -0.04, -0.03], [-0.1015, 0.04, -0.03], [-0.1015, -0.04, -0.03]]
  right:
    link: right_foot_link
    sole_m: [[0.1015, 0.04, -0.03], [0.1015, -0.04, -0.03], [-0.1015, 0.04, -0.03], [-0.1015, -0.04, -0.03]]
joints:
  - {name: AAHead_yaw, default_rad: 0, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 7}
  - {name: Head_pitch, default_rad: 0, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 7}
  - {name: Left_Shoulder_Pitch, default_rad: 0, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Left_Shoulder_Roll, default_rad: -1.4, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Left_Elbow_Pitch, default_rad: 0, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Left_Elbow_Yaw, default_rad: -0.4, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Right_Shoulder_Pitch, default_rad: 0, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Right_Shoulder_Roll, default_rad: 1.4, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Right_Elbow_Pitch, default_rad: 0, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Right_Elbow_Yaw, default_rad: 0.4, kp: 20, kd: 2, passive_kd: 1.5, torque_limit_nm: 18}
  - {name: Waist, default_rad: 0, kp: 50, kd: 3, passive_kd: 1.5, torque_limit_nm: 30}
  - {name: Left_Hip_Pitch, default_rad: -0.2, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 45}
  - {name: Left_Hip_Roll, default_rad: 0, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 30}
  - {name: Left_Hip_Yaw, default_rad: 0, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 30}
  - {name: Left_Knee_Pitch, default_rad: 0.4, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 60}
  - {name: Left_Ankle_Pitch, default_rad: -0.2, kp: 10, kd: 3, passive_kd: 1.5, torque_limit_nm: 20}
  - {name: Left_Ankle_Roll, default_rad: 0, kp: 10, kd: 3, passive_kd: 1.5, torque_limit_nm: 15}
  - {name: Right_Hip_Pitch, default_rad: -0.2, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 45}
  - {name: Right_Hip_Roll, default_rad: 0, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 30}
  - {name: Right_Hip_Yaw, default_rad: 0, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 30}
  - {name: Right_Knee_Pitch, default_rad: 0.4, kp: 30, kd: 3, passive_kd: 1.5, torque_limit_nm: 60}
  - {name: Right_Ankle_Pitch, default_rad: -0.2, kp: 10, kd: 3, passive_kd: 1.5, torque_limit_nm: 20}
  - {name: Right_Ankle_Roll, default_rad: 0, kp: 10, kd: 3, passive_kd: 1.5, torque_limit_nm: 15}
policy:
  file: ${BIPED_ADAPT_ROBOTS}/booster_t1/policy.onnx
  period_s: 0.02
  stride_s: 0.66666667
  action_scale: 1.0
  observation:
    - {term: linear_velocity}
    - {term: angular_velocity}
    - {term: gravity}
    - {term: command}
    - {term: joint_position, zeroed_joints: [AAHead_yaw, Head_pitch]}
    - {term: joint_velocity, zeroed_joints: [AAHead_yaw, Head_pitch]}
    - {term: last_action}
    - {term: phase_cos, offsets_rad: [0, 3.14159265]}
    - {term: phase_sin, offsets_rad: [0, 3.14159265]}
  standing_phase_rad: 3.14159265
command: {min: [-1, -0.8, -1], max: [1, 0.8, 1]}
