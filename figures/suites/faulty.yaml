# A G1 as an owner might have it: a tilted IMU, rough zeros, 3 kg on its back, a delay and a weak knee.
scenarios:
  faulty:
    imu_tilt_deg: [0, 2]
    encoder_offset_rad: 0.03
    payload_fraction: 0.085
    payload_offset_m: [-0.12, 0, 0.25]
    delay_s: 0.015
    joint_strength: {left_knee_joint: 0.75}
