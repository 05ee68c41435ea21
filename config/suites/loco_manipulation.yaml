# The hand follows a path while the robot walks. Keys: docs/files.md
task: loco_manipulation
scenarios_from: core
scenarios:
  hand_payload: {hand_payload_kg: 0.5}
  weak_arm: {arm_strength: 0.70}
paths:
  sine: {shape: sine, period_s: 16, length_m: 1.7, amplitude_m: 0.15, wavelength_m: 0.85, turn_rad: 0.2}
  circle: {shape: circle, period_s: 12, length_m: 1.0, amplitude_m: 0.5, turn_rad: 0.3}
  eight: {shape: eight, period_s: 16, length_m: 1.5, amplitude_m: 0.3, height_m: 0.08, turn_rad: 0.25}
