import numpy as np

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.measurements.association import Candidates, clutter_density
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.readings import UNMATCHED, Observations

PLACES = np.array([[4.0, 0.0], [5.0, 1.1], [3.0, -2.5], [-2.0, 3.0], [6.0, 4.0]])


def matches(points, stds, places=PLACES):
    """The filter believes that it is at the origin, with these standard deviations."""
    seen = Observations.from_points(0.0, points)
    variances = np.tile([0.01**2, 0.002**2], (len(seen), 1))
    constellation = Constellation.of(seen, variances, np.full(len(seen), UNMATCHED))
    clutter = clutter_density(1.0, seen.ranges, seen.ranges.max())
    landmark_map = LandmarkMap(Landmark(index, *place) for index, place in enumerate(places))
    candidates = Candidates(constellation, Pose(), landmark_map, clutter)
    return candidates.associate(np.diag(stds) ** 2)[0].tolist()


def test_what_lies_outside_the_gate_is_refused():
    assert matches([[4.01, 0.0], [3.0, -2.1]], [0.01, 0.01, 0.002]) == [0, UNMATCHED]


def test_a_landmark_takes_only_one_of_two_sightings():
    assert matches([[4.0, 0.0], [4.04, 0.0]], [0.003, 0.003, 0.001]) == [0, UNMATCHED]


def test_the_set_that_agrees_wins_over_the_nearest_neighbours():
    points = Pose(-0.7, -0.5, -0.2).inverse().transform(PLACES)
    assert np.linalg.norm(points[0] - PLACES, axis=1).argmin() != 0
    stray_on_a_landmark = PLACES[2]
    assert matches([*points, stray_on_a_landmark], [0.6, 0.6, 0.2]) == [0, 1, 2, 3, 4, UNMATCHED]


def test_a_sighting_that_fits_two_landmarks_takes_neither():
    assert matches([[4.0, 0.2]], [0.2, 0.2, 0.01], [[4.0, 0.0], [4.0, 0.4]]) == [UNMATCHED]
