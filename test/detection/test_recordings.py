"""Detections against the truth of recordings made elsewhere. `pytest -s` prints the figures."""

import numpy as np
import pytest

from ekf_localizer.bags.bag import open_bag, read_readings
from ekf_localizer.bags.topics import TopicChoice, choose_topics
from ekf_localizer.detection.detector import Detector
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Scan
from test.shared_data import shared


def detections(name):
    folder = shared(f"recordings/{name}")
    landmark_map = load_map(folder / "map.yaml")
    detector = Detector(landmark_map)
    with open_bag(folder / "bag") as bag:
        roles = choose_topics(bag.topics, TopicChoice("", [], []), "scan", [])
        readings = read_readings(bag, roles, Intake(Parameters()))
        found = [detector.detect(each) for each in readings if isinstance(each, Scan)]
    return found, landmark_map, np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1)


@pytest.mark.parametrize(
    ("name", "latency", "per_scan"), [("gazebo_poles", 0.0, 7.5), ("warehouse_reflectors", 0.1, 23)]
)
def test_detections_are_unbiased_and_as_noisy_as_stated(name, latency, per_scan):
    found, landmark_map, truth = detections(name)
    truth[:, 3] = np.unwrap(truth[:, 3])
    rows = []
    for seen in found:
        outlines, mount = seen.outlines, complex(*seen.mount[:2])
        sweep = outlines.scan.time_increment * (len(outlines.scan.ranges) - 1)
        times = seen.stamp - latency + sweep * outlines.sweep_fractions
        x, y, yaw = (np.interp(times, truth[:, 0], column) for column in truth.T[1:])
        origins = x + 1j * y + mount * np.exp(1j * yaw)
        sights = np.exp(1j * (yaw + seen.mount.yaw + seen.bearings))
        places = origins + seen.ranges * sights
        apart, matches = landmark_map.tree.query(np.column_stack((places.real, places.imag)))
        true = (landmark_map.positions[matches] @ (1, 1j) - origins) / sights
        shifts = outlines.range_per_radius * (landmark_map.radii[matches] - outlines.radii)
        table = np.column_stack((seen.ranges + shifts - abs(true), -np.angle(true), outlines.noise))
        rows.extend(table[apart < 0.25])

    errors, noise = np.hsplit(np.array(rows), 2)
    scores = errors / noise
    print(f"\n{name}: {len(rows) / len(found):.1f} landmarks a scan; in mm and mrad, bias")
    print(1e3 * errors.mean(0), "spread", 1e3 * errors.std(0), "over stated", scores.std(0))
    assert len(rows) / len(found) > per_scan
    assert np.all(np.abs(errors.mean(0)) < (0.001, 0.0001))
    assert scores.std(0) == pytest.approx([1, 1], abs=0.35)


def test_a_real_sick_scanner_gives_a_detection_wherever_it_saw_a_reflector():
    found, _, _ = detections("car_park")
    counts = np.array([len(seen) for seen in found if seen.outlines.scan.intensities.any()])
    print(f"\ncar_park: a detection in {np.count_nonzero(counts)} of {len(counts)} such scans")
    assert np.mean(counts > 0) > 0.98
