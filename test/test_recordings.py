"""The published accuracy, as far as it is quick to check."""

import math

import pytest

from benchmarks.accuracy import Recording
from test.shared_data import shared


@pytest.mark.parametrize(
    ("name", "position", "yaw_degrees"),
    [
        ("woods", 0.026, 0.91),
        ("mrclam6_robot3", 0.0975, 6.76),
        ("car_park", 0.09, None),
        ("gazebo_poles", 0.0025, 0.05),
        ("warehouse_reflectors", 0.005, 0.06),
    ],
)
def test_a_recording_is_tracked_with_no_parameters(name, position, yaw_degrees):
    recording = Recording(shared(f"recordings/{name}"))
    accuracy = recording.score(recording.drive(recording.parameters)[0])
    assert accuracy.position_rmse < position
    assert yaw_degrees is None or math.degrees(accuracy.yaw_rmse) < yaw_degrees
    assert accuracy.coverage > 0.85
    assert accuracy.available > 0.99
