"""What a robot is: its profile, kinematics, signals and stored models."""
