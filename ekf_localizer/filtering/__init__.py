"""Gaussian prediction and update. Knows no robot."""
