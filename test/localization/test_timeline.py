from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.forecast import COVARIANCE_PERIOD
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import OdometryErrors, Parameters
from ekf_localizer.readings import Observations, Odometry
from ekf_localizer.simulation.sensors import Odometer
from test.localization.drives import avenue, feed, scenario, sighted_drive, track

MAP = avenue(20)
READINGS = list(sighted_drive(MAP, lambda time: (0.3 * time, 0.1), 6.0))
CLOSING = [Odometry(6.0 + tick / 20, 1.8, 0.1) for tick in range(20)]


def final(readings):
    localizer = Localizer(MAP)
    localizer.set_pose(Pose())
    estimate = feed(localizer, readings)[-1]
    return localizer, np.append(estimate.pose, estimate.covariance)


def delayed(delay):
    return sorted(READINGS + CLOSING, key=lambda reading: reading.stamp + delay(reading))


def is_scan(reading):
    return isinstance(reading, Observations)


@pytest.mark.parametrize(
    "delay",
    [
        lambda reading: 0.5 * is_scan(reading),
        lambda reading: 0.8 * (is_scan(reading) and reading.stamp % 1 == 0.5),
        lambda reading: 0.4 * (not is_scan(reading) and reading.stamp % 1 == 0.5),
    ],
    ids=["late scans", "overtaken scans", "overtaken odometry"],
)
def test_the_order_of_arrival_does_not_change_the_result(delay):
    _, in_order = final(READINGS + CLOSING)
    localizer, shuffled = final(delayed(delay))
    assert shuffled == pytest.approx(in_order, abs=1e-9)
    assert len(localizer.take_results()) == sum(map(is_scan, READINGS))


def test_repeats_are_dropped_and_counted():
    localizer, twice = final([reading for reading in READINGS for _ in range(2)])
    assert twice == pytest.approx(final(READINGS)[1], abs=1e-12)
    assert localizer.dropped == {"repeated odometry": 120, "repeated scan": 24}


def test_readings_from_before_the_window_are_dropped_and_counted():
    localizer, late = final([*READINGS, *READINGS[:2], *CLOSING])
    assert late == pytest.approx(final(READINGS + CLOSING)[1], abs=1e-12)
    assert localizer.dropped == {"odometry too late": 1, "scan too late": 1}


def test_prediction_alone_follows_a_noiseless_drive():
    perfect = Odometer(100.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    run = scenario(duration=20.0, odometer=perfect, lidars=())
    assert np.abs(track(run).errors).max() < 2e-3


def test_the_covariance_does_not_depend_on_the_odometry_rate():
    def at_ten_seconds(rate):
        """The last reading follows a pause, so that its covariance is worked out anew."""
        stamps = [tick / rate for tick in range(10 * rate) if tick / rate < 10 - COVARIANCE_PERIOD]
        return final([Odometry(stamp, 1.0, 0.2) for stamp in (*stamps, 10.0)])[1]

    assert at_ten_seconds(10) == pytest.approx(at_ten_seconds(200), rel=0.01)


def test_retuning_restarts_only_the_value_that_changed():
    localizer, _ = final(READINGS)
    before = localizer.learnt()
    localizer.retune(replace(Parameters(), odometry=OdometryErrors(turn_scale=1.2, slip_noise=3.0)))
    changed = {name: now.value for name, now in localizer.learnt().items() if now != before[name]}
    assert changed == {"odometry.turn_scale": 1.2, "odometry.slip_noise": 3.0}
