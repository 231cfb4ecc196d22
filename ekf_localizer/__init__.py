"""Landmark localization for wheeled robots."""
