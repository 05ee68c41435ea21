# For a policy that sees: five steps up or down, with a flawed map and a mismatched robot. Keys: docs/files.md
# The flaws that a scenario does not name are drawn for each walk, as for any realistic sensor.
duration_s: 14
score_from_s: 2
scenarios:
  up_10_high: {stairs: [{from_m: 2, steps: 5, rise_m: 0.10}], map_height_m: 0.15}
  up_15_high: {stairs: [{from_m: 2, steps: 5, rise_m: 0.15}], map_height_m: 0.10, map_drift_m: 0.04}
  up_20_low: {stairs: [{from_m: 2, steps: 5, rise_m: 0.20}], map_height_m: -0.12}
  up_15_noisy: {stairs: [{from_m: 2, steps: 5, rise_m: 0.15}], map_noise_m: 0.10, map_outlier_fraction: 0.05}
  up_15_payload: {stairs: [{from_m: 2, steps: 5, rise_m: 0.15}], payload_fraction: 0.10}
  up_10_weak: {stairs: [{from_m: 2, steps: 5, rise_m: 0.10}], motor_strength: 0.85, map_height_m: 0.08}
  down_10_high: {stairs: [{from_m: 2, steps: 5, rise_m: -0.10}], map_height_m: 0.15}
  down_15_low: {stairs: [{from_m: 2, steps: 5, rise_m: -0.15}], map_height_m: -0.12, map_hole_fraction: 0.15}
  down_20_tilted: {stairs: [{from_m: 2, steps: 5, rise_m: -0.20}], map_tilt_deg: [2, -2], map_height_m: 0.10}
  down_15_encoders: {stairs: [{from_m: 2, steps: 5, rise_m: -0.15}], encoder_offset_rad: 0.02, delay_s: 0.010}
scripts:
  slow: [[1.0, 0.5, 0, 0]]
  brisk: [[1.0, 0.7, 0, 0]]
