# Uneven ground. The adapters are trained on random ground of these kinds, never on these rows. Keys: docs/files.md
# The scripts lead along world x, so that the robot crosses each stretch.
duration_s: 30
score_from_s: 8
scenarios:
  uphill: {terrain: [{from_m: 1, slope_deg: 7}]}
  downhill: {terrain: [{from_m: 1, slope_deg: -7}]}
  hillside: {terrain: [{from_m: 0.5, cross_slope_deg: 7}]}
  rubble: {terrain: [{from_m: 1, roughness_m: 0.04}]}
  low_steps: {terrain: [{from_m: 1, step_m: 0.025}]}
  soft_ground: {ground_softness_s: 0.08, onset_s: 4}
  ridge: {terrain: [{from_m: 1, slope_deg: 7}, {from_m: 3.5}, {from_m: 5, slope_deg: -7}, {from_m: 7.5}]}
  trail:
    terrain:
      - {from_m: 1, roughness_m: 0.03}
      - {from_m: 3, slope_deg: 4, cross_slope_deg: -4}
      - {from_m: 5.5, step_m: 0.02}
      - {from_m: 7.5, slope_deg: -4, roughness_m: 0.02}
    ground_softness_s: 0.05
    onset_s: 18
scripts:
  a: [[1.0, 0.4, 0, 0], [7.2, 0.55, 0.05, 0.08], [11.6, 0.3, -0.1, -0.1], [16.0, 0.5, 0, 0.03], [21.3, 0.2, 0.1, 0], [25.5, 0.45, -0.05, 0]]
  b: [[1.0, 0.5, 0.05, 0], [6.1, 0.25, -0.1, -0.12], [10.4, 0.6, 0, 0.1], [15.5, 0.35, 0.12, 0], [20.2, 0.5, -0.05, 0.05], [26.0, 0.15, 0, -0.1]]
  c: [[1.0, 0.45, -0.05, 0], [8.0, 0, 0, 0], [11.5, 0.5, 0.08, -0.06], [17.0, 0.35, 0, 0.15], [21.0, 0.6, -0.08, -0.08], [26.4, 0.3, 0.05, 0]]
  d: [[1.0, 0.6, 0, 0], [6.5, 0.35, 0.15, 0.1], [10.8, 0.45, -0.15, -0.1], [15.2, -0.15, 0, 0], [18.4, 0.5, 0, 0], [24.0, 0.4, 0.1, -0.05]]
