# The 10 s after a change.
duration_s: 20.8
score_from_s: 10
scenarios:
  payload: {payload_fraction: 0.20, payload_offset_m: [0.05, 0, 0.05], onset_s: 10}
  weak_leg: {left_leg_strength: 0.70, onset_s: 10}
  weak_motors: {motor_strength: 0.75, onset_s: 10}
  com_shift: {com_shift_m: [0.04, 0.02, 0], onset_s: 10}
  delay: {delay_s: 0.016, onset_s: 10}
  stiff_joints: {joint_friction_fraction: 0.015, joint_damping_s: 0.01, onset_s: 10}
