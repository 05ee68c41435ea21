"""From a driver's samples to the robot's state: the filter, contact, the sensors' health and outside odometry."""
