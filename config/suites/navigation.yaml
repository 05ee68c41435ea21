# What a navigation stack asks for: a corridor, a creep, a turn on the spot, and goals 3 m away.
# Keys: docs/files.md; scoring: docs/benchmark.md
duration_s: 41
score_from_s: 3
stand_s: 4  # as a robot does before it walks; the calibration finds the gyro's yaw bias then
scenarios:  # of core
  nominal: {}
  com_shift: {com_shift_m: [0.04, 0.02, 0]}
  weak_leg: {left_leg_strength: 0.70}
  worn: {payload_fraction: 0.10, com_shift_m: [0.02, 0, 0], motor_strength: 0.85, delay_s: 0.010,
         joint_friction_fraction: 0.005, encoder_offset_rad: 0.02}
scripts:
  straight: [[0.75, 0.5, 0, 0]]  # 20 m
  creep: [[1.0, 0.1, 0, 0], [9.0, 0, 0.15, 0], [17.0, -0.2, 0, 0], [25.0, 0, -0.1, 0], [33.0, 0.12, 0.12, 0]]
  turn: [[1.0, 0, 0, 0.15], [21.0, 0, 0, -0.15]]
goals:
  goal_ahead: {ahead_m: 3, turn_deg: 90}
  goal_aside: {left_m: -3}
  goal_behind: {ahead_m: -2.4, left_m: 1.8, turn_deg: -150}
