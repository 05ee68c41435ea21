"""The ROS 2 graph. Nothing else imports rclpy."""
