"""From odometry and observations to a pose."""
