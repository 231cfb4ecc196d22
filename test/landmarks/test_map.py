import numpy as np

from ekf_localizer.landmarks.map import MOST_CELLS, NEIGHBOURS, Landmark, LandmarkMap


def test_the_neighbours_of_a_point_hold_its_nearest_landmark_whatever_was_asked_before():
    random = np.random.default_rng(3)
    places = random.uniform(-40, 40, (300, 2)).view(complex).ravel()
    landmark_map = LandmarkMap(Landmark(id_, z.real, z.imag) for id_, z in enumerate(places))
    points = random.uniform(-50, 50, (2 * MOST_CELLS, 2))
    first = landmark_map.neighbours(points[:100])

    rows = np.concatenate([landmark_map.neighbours(part) for part in np.split(points, 20)])

    nearest = np.abs(points.view(complex) - places).argmin(axis=1)
    assert rows.shape == (len(points), NEIGHBOURS)
    assert (rows == nearest[:, None]).any(axis=1).all()
    assert (landmark_map.neighbours(points[:100]) == first).all()


def test_a_lone_landmark_is_the_neighbour_of_every_point():
    points = np.array([[0.0, 0.0], [50.0, -9.0]])
    assert LandmarkMap([Landmark(7, 1.0, 2.0)]).neighbours(points).tolist() == [[0], [0]]
