version: 1
imu_tilt_deg: [0, 2]
joint_zero_deg: {right_ankle_pitch: -1.5}
joint_strength: {left_knee: 0.75}
payload_kg: 3
payload_position_m: [-0.12, 0, 0.2]
delay_ms: 15
