import numpy as np
from scipy.spatial import distance

from ekf_localizer.detection.detector import Detector
from ekf_localizer.geometry import wrap
from ekf_localizer.landmarks.map import LandmarkMap


def detect(scan, landmarks):
    return Detector(LandmarkMap(landmarks)).detect(scan)


def nearest(seen, landmarks):
    places = [(mark.x, mark.y) for mark in landmarks]
    return distance.cdist(seen.points, places).argmin(1)


def errors(seen, landmarks):
    """Return (n, 2) errors in range and bearing from the nearest landmark, given its radius."""
    marks = [landmarks[index] for index in nearest(seen, landmarks)]
    x, y, radii = np.array([(mark.x, mark.y, mark.radius or 0) for mark in marks]).reshape(-1, 3).T
    ranges = seen.ranges + seen.outlines.range_per_radius * (radii - seen.outlines.radii)
    return np.column_stack((ranges - np.hypot(x, y), wrap(seen.bearings - np.arctan2(y, x))))


def assert_finds_exactly(seen, landmarks):
    assert sorted(nearest(seen, landmarks)) == list(range(len(landmarks)))
    assert np.all(np.abs(errors(seen, landmarks)) < 4 * seen.outlines.noise)
