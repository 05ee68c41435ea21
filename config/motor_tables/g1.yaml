# Unitree G1, with 23 or 29 joints. Keys and sources: docs/unitree.md
version: 1
messages: unitree_hg
imu: {link: pelvis, position_m: [0.04525, 0, -0.08339]}
# Of the casing and the winding.
warm_c: [65, 95]
hot_c: [85, 120]
# With the vendor's waist gains of 300 and 3, its 12-joint policy falls in simulation.
motors:
  - {name: left_hip_pitch_joint, slot: 0, kp: 100, kd: 2}
  - {name: left_hip_roll_joint, slot: 1, kp: 100, kd: 2}
  - {name: left_hip_yaw_joint, slot: 2, kp: 100, kd: 2}
  - {name: left_knee_joint, slot: 3, kp: 150, kd: 4}
  - {name: left_ankle_pitch_joint, slot: 4, kp: 40, kd: 2}
  - {name: left_ankle_roll_joint, slot: 5, kp: 40, kd: 2}
  - {name: right_hip_pitch_joint, slot: 6, kp: 100, kd: 2}
  - {name: right_hip_roll_joint, slot: 7, kp: 100, kd: 2}
  - {name: right_hip_yaw_joint, slot: 8, kp: 100, kd: 2}
  - {name: right_knee_joint, slot: 9, kp: 150, kd: 4}
  - {name: right_ankle_pitch_joint, slot: 10, kp: 40, kd: 2}
  - {name: right_ankle_roll_joint, slot: 11, kp: 40, kd: 2}
  - {name: waist_yaw_joint, slot: 12, kp: 600, kd: 8}
  - {name: waist_roll_joint, slot: 13, kp: 600, kd: 8, absent_in: [1, 3, 4, 6, 10, 12, 14, 16]}
  - {name: waist_pitch_joint, slot: 14, kp: 600, kd: 8, absent_in: [1, 3, 4, 6, 10, 12, 14, 16]}
  - {name: left_shoulder_pitch_joint, slot: 15, kp: 100, kd: 2}
  - {name: left_shoulder_roll_joint, slot: 16, kp: 100, kd: 2}
  - {name: left_shoulder_yaw_joint, slot: 17, kp: 50, kd: 2}
  - {name: left_elbow_joint, slot: 18, kp: 50, kd: 2}
  - {name: left_wrist_roll_joint, slot: 19, kp: 20, kd: 1}
  - {name: left_wrist_pitch_joint, slot: 20, kp: 20, kd: 1, absent_in: [1, 4, 10]}
  - {name: left_wrist_yaw_joint, slot: 21, kp: 20, kd: 1, absent_in: [1, 4, 10]}
  - {name: right_shoulder_pitch_joint, slot: 22, kp: 100, kd: 2}
  - {name: right_shoulder_roll_joint, slot: 23, kp: 100, kd: 2}
  - {name: right_shoulder_yaw_joint, slot: 24, kp: 50, kd: 2}
  - {name: right_elbow_joint, slot: 25, kp: 50, kd: 2}
  - {name: right_wrist_roll_joint, slot: 26, kp: 20, kd: 1}
  - {name: right_wrist_pitch_joint, slot: 27, kp: 20, kd: 1, absent_in: [1, 4, 10]}
  - {name: right_wrist_yaw_joint, slot: 28, kp: 20, kd: 1, absent_in: [1, 4, 10]}
