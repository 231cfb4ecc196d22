"""From the wheels to the increment between two times."""
