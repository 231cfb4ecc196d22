"""Work on recordings: bags, replay, evaluation, calibration and reports."""
