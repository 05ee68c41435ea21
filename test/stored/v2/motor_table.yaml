# Unitree H1. Keys and sources: docs/unitree.md
version: 1
messages: unitree_go
imu: {link: torso_link, position_m: [-0.04452, -0.01891, 0.27756], behind: torso_joint}
# These are the limits of the G1's casing.
warm_c: [65]
hot_c: [85]
motors:
  - {name: left_hip_yaw_joint, slot: 7, kp: 150, kd: 2, mode: 10}
  - {name: left_hip_roll_joint, slot: 3, kp: 150, kd: 2, mode: 10}
  - {name: left_hip_pitch_joint, slot: 4, kp: 150, kd: 2, mode: 10}
  - {name: left_knee_joint, slot: 5, kp: 200, kd: 4, mode: 10}
  - {name: left_ankle_joint, slot: 10, kp: 40, kd: 2}
  - {name: right_hip_yaw_joint, slot: 8, kp: 150, kd: 2, mode: 10}
  - {name: right_hip_roll_joint, slot: 0, kp: 150, kd: 2, mode: 10}
  - {name: right_hip_pitch_joint, slot: 1, kp: 150, kd: 2, mode: 10}
  - {name: right_knee_joint, slot: 2, kp: 200, kd: 4, mode: 10}
  - {name: right_ankle_joint, slot: 11, kp: 40, kd: 2}
  - {name: torso_joint, slot: 6, kp: 300, kd: 3, mode: 10}
  - {name: left_shoulder_pitch_joint, slot: 16, kp: 100, kd: 2}
  - {name: left_shoulder_roll_joint, slot: 17, kp: 100, kd: 2}
  - {name: left_shoulder_yaw_joint, slot: 18, kp: 50, kd: 2}
  - {name: left_elbow_joint, slot: 19, kp: 50, kd: 2}
  - {name: right_shoulder_pitch_joint, slot: 12, kp: 100, kd: 2}
  - {name: right_shoulder_roll_joint, slot: 13, kp: 100, kd: 2}
  - {name: right_shoulder_yaw_joint, slot: 14, kp: 50, kd: 2}
  - {name: right_elbow_joint, slot: 15, kp: 50, kd: 2}
