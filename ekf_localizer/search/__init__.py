"""Global localization: find the pose from the constellation of observed landmarks."""
