# 20 m straight ahead, in the scenarios of core.
scenarios_from: core
duration_s: 41
score_from_s: 3
scripts:
  straight: [[0.75, 0.5, 0, 0]]
