# A wall, and a person who leans on the robot. Both let go at 16 s. Keys: docs/files.md; scoring: docs/benchmark.md
duration_s: 24
score_from_s: 16
scenarios:
  wall: {wall: true, onset_s: 6, release_s: 16}
  light_push: {pull_fraction: 0.03, onset_s: 10, release_s: 16}
  firm_push: {pull_fraction: 0.06, onset_s: 10, release_s: 16}
  hard_push: {pull_fraction: 0.12, onset_s: 10, release_s: 16}
scripts:
  walk: [[1.0, 0.3, 0, 0]]
  still: [[1.0, 0, 0, 0]]
  halt: [[1.0, 0.3, 0, 0]]
halts: {halt: 15}
