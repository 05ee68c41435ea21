"""Recordings as rosbag2, and what can be learned from one. Nothing here needs ROS."""
