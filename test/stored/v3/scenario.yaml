version: 2
onset_s: 3
limp_joints: [left_knee]
locked_joints: [right_hip_yaw]
reversed_joints: [left_ankle_roll]
swapped_joints: [[right_ankle_pitch, right_ankle_roll]]
