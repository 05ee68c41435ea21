# The first 10 s of the scenarios of core.
scenarios_from: core
duration_s: 10.8
score_from_s: 0
