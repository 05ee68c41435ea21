"""Vendors' protocols, with no ROS in them."""
