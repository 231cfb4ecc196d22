import pytest

from benchmarks.search import Restarts
from benchmarks.survey import map_error, survey_recording
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.survey.surveyor import survey
from test.shared_data import shared
from test.survey.drives import gather


@pytest.mark.parametrize(
    ("name", "rmse", "unmapped_posts"),
    [
        ("gazebo_poles", 0.0016, 0),
        ("warehouse_reflectors", 0.002, 8),
        ("woods", 0.0136, 0),
        ("car_park", 0.05, 0),
        ("agv_hall", 0.012, 2),
        ("mrclam6_robot3", 0.116, 0),
    ],
)
def test_a_recording_gives_the_map_that_was_measured_there(name, rmse, unmapped_posts):
    surveyed = survey_recording(shared(f"recordings/{name}"))
    error = map_error(surveyed.found, surveyed.true_map)
    assert error.rmse < rmse
    assert error.missed == 0
    assert error.extra <= unmapped_posts
    assert error.held >= 0.9
    assert error.caution <= 5


def test_the_reflectors_of_a_real_hall_are_poles_in_the_frame_of_its_grid():
    folder = shared("recordings/agv_hall")
    found, true_map, *_ = survey_recording(folder, "--map", str(folder / "grid.yaml"))
    gaps, nearest = found.tree.query(true_map.positions)
    assert gaps.max() < 0.03
    assert found.radii[nearest] == pytest.approx(0.04, abs=0.015)
    assert found.walls


def test_the_loops_of_victoria_park_close():
    surveyed = survey_recording(shared("recordings/victoria_park"))
    assert surveyed.path_rmse < 2.0
    assert surveyed.peak_bytes < 1e9
    assert len(surveyed.found.tree.query_pairs(1.0)) <= 2  # An open loop leaves trees in twice.


def test_passing_clutter_is_not_taken_for_a_jump():
    recording = Restarts(shared("recordings/car_park"))
    drive = gather(recording.between(recording.first + 55.1))
    assert not survey(drive, Parameters()).notes
