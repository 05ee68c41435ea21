# 20 m straight ahead, in the scenarios of core.
scenarios_from: core
duration_s: 41
score_from_s: 3
stand_s: 4  # as a robot does before it walks; the calibration finds the gyro's yaw bias then
scripts:
  straight: [[0.75, 0.5, 0, 0]]
