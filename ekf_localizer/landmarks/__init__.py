"""The map of landmarks and walls, its file, and walls from an occupancy grid."""
