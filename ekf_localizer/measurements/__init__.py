"""One model for each kind of landmark."""
