# Unitree H1-2. Keys and sources: docs/unitree.md
version: 1
messages: unitree_hg
imu: {link: torso_link, position_m: [-0.04452, -0.01891, 0.27756], behind: torso_joint}
# Of the casing and the winding. These are the G1's.
warm_c: [65, 95]
hot_c: [85, 120]
motors:
  - {name: left_hip_yaw_joint, slot: 0, kp: 200, kd: 2.5}
  - {name: left_hip_pitch_joint, slot: 1, kp: 200, kd: 2.5}
  - {name: left_hip_roll_joint, slot: 2, kp: 200, kd: 2.5}
  - {name: left_knee_joint, slot: 3, kp: 300, kd: 4}
  - {name: left_ankle_pitch_joint, slot: 4, kp: 40, kd: 2}
  - {name: left_ankle_roll_joint, slot: 5, kp: 40, kd: 2}
  - {name: right_hip_yaw_joint, slot: 6, kp: 200, kd: 2.5}
  - {name: right_hip_pitch_joint, slot: 7, kp: 200, kd: 2.5}
  - {name: right_hip_roll_joint, slot: 8, kp: 200, kd: 2.5}
  - {name: right_knee_joint, slot: 9, kp: 300, kd: 4}
  - {name: right_ankle_pitch_joint, slot: 10, kp: 40, kd: 2}
  - {name: right_ankle_roll_joint, slot: 11, kp: 40, kd: 2}
  - {name: torso_joint, slot: 12, kp: 300, kd: 3}
  - {name: left_shoulder_pitch_joint, slot: 13, kp: 120, kd: 2}
  - {name: left_shoulder_roll_joint, slot: 14, kp: 120, kd: 2}
  - {name: left_shoulder_yaw_joint, slot: 15, kp: 120, kd: 2}
  - {name: left_elbow_joint, slot: 16, kp: 80, kd: 1}
  - {name: left_wrist_roll_joint, slot: 17, kp: 80, kd: 1}
  - {name: left_wrist_pitch_joint, slot: 18, kp: 80, kd: 1}
  - {name: left_wrist_yaw_joint, slot: 19, kp: 80, kd: 1}
  - {name: right_shoulder_pitch_joint, slot: 20, kp: 120, kd: 2}
  - {name: right_shoulder_roll_joint, slot: 21, kp: 120, kd: 2}
  - {name: right_shoulder_yaw_joint, slot: 22, kp: 120, kd: 2}
  - {name: right_elbow_joint, slot: 23, kp: 80, kd: 1}
  - {name: right_wrist_roll_joint, slot: 24, kp: 80, kd: 1}
  - {name: right_wrist_pitch_joint, slot: 25, kp: 80, kd: 1}
  - {name: right_wrist_yaw_joint, slot: 26, kp: 80, kd: 1}
