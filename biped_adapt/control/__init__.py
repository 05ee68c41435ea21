"""What makes the robot walk: estimator, policy, joint PD and modes."""
