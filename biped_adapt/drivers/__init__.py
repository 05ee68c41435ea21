"""Vendors' protocols, and the encoding that DDS carries them in. Nothing here imports ROS."""
