# For `biped-adapt readiness`. Keys: docs/twin.md
version: 1
ranges:  # as strider was trained
  ground_friction: [0.35, 1.2]
  payload_fraction: [0, 0.22]
  com_shift_x_m: [-0.045, 0.045]
  motor_strength: [0.7, 1.3]
  delay_s: [0, 0.02]
  joint_friction_fraction: [0, 0.016]
margins:  # each in its axis's unit
  ground_friction: 0.1
  payload_fraction: 0.03
  com_shift_x_m: 0.01
  motor_strength: 0.05
  delay_s: 0.004
  joint_friction_fraction: 0.003
probes:  # settings that the robot may meet
  - {ground_friction: 0.4, payload_fraction: 0.15}
  - {motor_strength: 0.75, delay_s: 0.016}
  - {com_shift_x_m: 0.03, joint_friction_fraction: 0.01}
real:  # or the path of a twin from `biped-adapt identify`
  ground_friction: 0.8
  payload_fraction: 0.1
  com_shift_x_m: 0.02
  motor_strength: 0.85
  delay_s: 0.01
  joint_friction_fraction: 0.005
