"""From a driver's samples to the robot's state: the filter, contact, the sensors' health and outside odometry.

Start with `estimator.py`, which has the order of a step, and then read `base_filter.py`, which has the equations.
The modules, in the order in which a sample meets them:

    sampling             gathers the joints' and the IMU's messages into one block for each policy period
    stage                runs the estimator on a block, and then the fusion with outside odometry
    estimator            the step itself, which is made of:
      sensor_correction    takes the errors that the calibration has found out of the sensors
      imu_prediction       decides how far to trust the IMU, and has `base_filter` predict with it
      contact              finds the feet's positions and loads from the encoders and the torques
      leg_correction       decides how firmly each foot stands, and has `base_filter` correct with it
      health               checks the sensors against each other
      heading_drift        takes the gyro's bias out of the heading
      ground_height        follows the height, in a filter of its own
    external_odometry    corrects the result with motion capture or visual odometry, if there is any

The others serve those who use the state: `period_means` the calibration, and `actual_posture` and
`odometry_covariance` the topic `odom`. `driver_checks` judges a driver before its first walk.

In array shapes B counts robots, K the samples of one policy period, and J joints. An axis of length 2 is the left and
the right foot. `_b` marks the base's frame, and `_w` a level one that is fixed to the ground. Quaternions are
(w, x, y, z). A `span` is the time that one step covers, in seconds.
"""
