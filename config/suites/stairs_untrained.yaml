# As `stairs`, with flaws of a kind or a size that `prepare` never draws. Keys: docs/files.md
duration_s: 14
score_from_s: 2
scenarios:
  far_too_high: {stairs: &up [{from_m: 2, steps: 5, rise_m: 0.15}], map_height_m: 0.5}
  tilted: {stairs: *up, map_tilt_deg: [4, 6]}
  shifted: {stairs: *up, map_shift_m: [0.15, 0]}
  blurred: {stairs: *up, map_blur_m: 0.15}
  late: {stairs: *up, map_delay_s: 0.4, map_period_s: 0.4}
  riddled: {stairs: [{from_m: 2, steps: 5, rise_m: -0.15}], map_hole_fraction: 0.35, map_outlier_fraction: 0.1}
scripts:
  slow: [[1.0, 0.5, 0, 0]]
  brisk: [[1.0, 0.7, 0, 0]]
