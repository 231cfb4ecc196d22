"""From ROS messages to core values. Duck-typed: rclpy and a bag reader take the same path."""
