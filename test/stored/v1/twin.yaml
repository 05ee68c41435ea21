# A digital twin from `biped-adapt identify`. Keys: docs/files.md
version: 1
payload_fraction: 0.00389
com_shift_m: [0.00045, -0.00011, -0.00109]
left_leg_strength: 0.79088
right_leg_strength: 0.74712
joint_strength: {left_hip_yaw: 1.00235, left_hip_roll: 1.00045, left_hip_pitch: 0.99659, left_knee: 1.00281, left_ankle_pitch: 0.9998,
  left_ankle_roll: 0.99802, right_hip_yaw: 1.00239, right_hip_roll: 1.00025, right_hip_pitch: 0.9978, right_knee: 0.9999,
  right_ankle_pitch: 0.99829, right_ankle_roll: 1.00137}
joint_friction_fraction: 0.00155
joint_damping_s: 0.00591
delay_s: 0.002
joint_encoder_offset_rad: {left_hip_yaw: -0.00046, left_hip_roll: -0.00065, left_hip_pitch: 0.00036, left_knee: -0.00165,
  left_ankle_pitch: 0.00297, left_ankle_roll: 0.00204, right_hip_yaw: -0.00031, right_hip_roll: -0.00125, right_hip_pitch: -0.00052,
  right_knee: 1.0e-05, right_ankle_pitch: 0.00192, right_ankle_roll: -0.00263}
imu_tilt_deg: [0.06931, -0.11888]
sensor_noise_scale: 1.00779
pull_fraction: 0.00283
pull_direction_deg: 37.10759
identified:
  walked_s: 57.88
  estimates:
    delay_s:
      value: 0.002
      interval: [0.001, 0.003]
    sensor_noise_scale:
      value: 1.00779
      interval: [0.97066, 1.15916]
    payload_fraction:
      value: 0.00389
      interval: [-0.01928, 0.02706]
    com_shift_x_m:
      value: 0.00045
      interval: [-0.00168, 0.00258]
    com_shift_y_m:
      value: -0.00011
      interval: [-0.00219, 0.00196]
    com_shift_z_m:
      value: -0.00109
      interval: [-0.00725, 0.00506]
    left_leg_strength:
      value: 0.79088
      interval: [0.77247, 0.80929]
    right_leg_strength:
      value: 0.74712
      interval: [0.72981, 0.76443]
    joint_friction_fraction:
      value: 0.00155
      interval: [0.00126, 0.00184]
    joint_damping_s:
      value: 0.00591
      interval: [0.0057, 0.00613]
    imu_roll_deg:
      value: 0.06931
      interval: [-0.23091, 0.36952]
    imu_pitch_deg:
      value: -0.11888
      interval: [-0.52743, 0.28966]
    pull_x_fraction:
      value: 0.00226
      interval: [-0.00456, 0.00908]
    pull_y_fraction:
      value: 0.00171
      interval: [-0.00278, 0.0062]
    joint_strength/left_hip_yaw:
      value: 0.79274
      interval: [0.77311, 0.81237]
    joint_strength/left_hip_roll:
      value: 0.79123
      interval: [0.77189, 0.81057]
    joint_strength/left_hip_pitch:
      value: 0.78818
      interval: [0.76826, 0.8081]
    joint_strength/left_knee:
      value: 0.7931
      interval: [0.77441, 0.81179]
    joint_strength/left_ankle_pitch:
      value: 0.79072
      interval: [0.77091, 0.81053]
    joint_strength/left_ankle_roll:
      value: 0.78931
      interval: [0.7618, 0.81683]
    joint_strength/right_hip_yaw:
      value: 0.74891
      interval: [0.73078, 0.76703]
    joint_strength/right_hip_roll:
      value: 0.74731
      interval: [0.72971, 0.7649]
    joint_strength/right_hip_pitch:
      value: 0.74548
      interval: [0.72667, 0.76429]
    joint_strength/right_knee:
      value: 0.74705
      interval: [0.7284, 0.7657]
    joint_strength/right_ankle_pitch:
      value: 0.74585
      interval: [0.72712, 0.76458]
    joint_strength/right_ankle_roll:
      value: 0.74815
      interval: [0.72163, 0.77467]
    joint_encoder_offset_rad/left_hip_yaw:
      value: -0.00046
      interval: [-0.00552, 0.00461]
    joint_encoder_offset_rad/left_hip_roll:
      value: -0.00065
      interval: [-0.00432, 0.00302]
    joint_encoder_offset_rad/left_hip_pitch:
      value: 0.00036
      interval: [-0.00586, 0.00659]
    joint_encoder_offset_rad/left_knee:
      value: -0.00165
      interval: [-0.01277, 0.00947]
    joint_encoder_offset_rad/left_ankle_pitch:
      value: 0.00297
      interval: [-0.00718, 0.01312]
    joint_encoder_offset_rad/left_ankle_roll:
      value: 0.00204
      interval: [-0.00444, 0.00852]
    joint_encoder_offset_rad/right_hip_yaw:
      value: -0.00031
      interval: [-0.00556, 0.00494]
    joint_encoder_offset_rad/right_hip_roll:
      value: -0.00125
      interval: [-0.00524, 0.00275]
    joint_encoder_offset_rad/right_hip_pitch:
      value: -0.00052
      interval: [-0.00713, 0.00609]
    joint_encoder_offset_rad/right_knee:
      value: 1.0e-05
      interval: [-0.01254, 0.01256]
    joint_encoder_offset_rad/right_ankle_pitch:
      value: 0.00192
      interval: [-0.00813, 0.01197]
    joint_encoder_offset_rad/right_ankle_roll:
      value: -0.00263
      interval: [-0.0091, 0.00384]
  undetermined: [ground_friction, link_mass_scale, link_inertia_scale, armature_scale]
