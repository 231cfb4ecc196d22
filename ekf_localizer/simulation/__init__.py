"""A seeded vehicle, its sensors and its surroundings, with the truth known exactly."""
