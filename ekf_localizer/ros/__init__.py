"""The node: a thin shell over `messages.pipeline`, and the only place that imports rclpy."""
