"""Following one moving object from lidar and radar."""
