import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_less

from ekf_localizer.errors import InputError
from ekf_localizer.filtering.nonlinear import tangent_fit
from ekf_localizer.tracking.log_file import read_log
from ekf_localizer.tracking.measurements import Measurement, Sensor, SensorNoise
from ekf_localizer.tracking.tracker import Settings, consistency, follow, means, rmse
from test.shared_data import shared
from test.tracking.rides import observe, weave

BICYCLE_UKF, POINT_EKF = Settings(), Settings(tangent_fit, bicycle=None)
FILTERS = {
    "bicycle UKF": BICYCLE_UKF,
    "bicycle EKF": Settings(tangent_fit),
    "point UKF": Settings(bicycle=None),
    "point EKF": POINT_EKF,
}
every_filter = pytest.mark.parametrize("choice", FILTERS.values(), ids=FILTERS)
STAMPS = np.arange(0, 15, 0.05)


def errors(log, choice, sensors=tuple(Sensor), skip=0):
    return rmse(follow(log.measurements, choice, sensors)[skip:], log.truth[skip:])


@pytest.mark.parametrize(
    ("name", "choice", "limits"),
    [
        ("bicycle", POINT_EKF, (0.098, 0.086, 0.46, 0.44)),
        ("bicycle", BICYCLE_UKF, (0.070, 0.082, 0.34, 0.25)),
        ("slow_rate", BICYCLE_UKF, (0.20, 0.20, 0.55, 0.55)),
    ],
)
def test_the_public_logs_are_tracked_with_default_settings(name, choice, limits):
    assert_array_less(errors(read_log(shared(f"tracking/{name}.txt")), choice), limits)


@pytest.mark.parametrize("choice", [POINT_EKF, BICYCLE_UKF])
def test_both_sensors_beat_either_alone_on_the_public_log(choice):
    log = read_log(shared("tracking/bicycle.txt"))
    for sensor in Sensor:
        assert_array_less(errors(log, choice), errors(log, choice, [sensor]))


@pytest.mark.parametrize("seed", range(6))
def test_the_defaults_suit_other_rides(seed):
    rng = np.random.default_rng(seed)
    ride = weave(rng.uniform(-30, 30, 2), rng.uniform(-3, 3), speed=1 + 2 * seed)
    log = observe(ride, STAMPS, seed)
    track = follow(log.measurements, BICYCLE_UKF)
    assert_array_less(rmse(track[20:], log.truth[20:]), (0.13, 0.13, 0.45, 0.45))
    for fit in consistency(track).values():
        assert fit.nis.mean() == pytest.approx(fit.degrees_of_freedom.mean(), rel=0.3)


def test_the_bicycle_beats_constant_velocity_on_a_winding_ride():
    log = observe(weave(), STAMPS)
    assert_array_less(errors(log, BICYCLE_UKF, skip=20), errors(log, POINT_EKF, skip=20))


@every_filter
def test_no_direction_is_favoured(choice):
    turn = 2.5
    rotation = np.array([[math.cos(turn), -math.sin(turn)], [math.sin(turn), math.cos(turn)]])
    measurements = observe(weave(), STAMPS[:100]).measurements
    turned = [
        Measurement(t, sensor, rotation @ z if sensor is Sensor.LIDAR else np.add(z, (0, turn, 0)))
        for t, sensor, z in measurements
    ]
    expected = means(follow(measurements, choice)) @ np.kron(np.eye(2), rotation).T
    assert_allclose(means(follow(turned, choice)), expected, atol=0.05)


@every_filter
@pytest.mark.parametrize(
    ("ride", "stamps"),
    [
        pytest.param(weave((0, 0), speed=0), STAMPS, id="parked on the radar"),
        pytest.param(weave((-20, 0), turn_rate=0), STAMPS, id="through the radar"),
        pytest.param(weave((-20, 0), speed=0), STAMPS, id="on the seam"),
        pytest.param(weave(turn_rate=0.2), np.repeat(np.arange(60.0), 2), id="equal stamps, 1 Hz"),
        pytest.param(weave(), np.r_[STAMPS[:100], 20 + STAMPS[:100]], id="15 s unseen"),
        pytest.param(weave(), np.r_[STAMPS[:100], 190 + STAMPS[:100]], id="3 minutes unseen"),
        pytest.param(weave(speed=40, turn_rate=0.05), STAMPS, id="a fast car"),
    ],
)
def test_hard_rides_stay_within_twice_the_lidars_noise(choice, ride, stamps):
    assert_array_less(errors(observe(ride, stamps), choice)[:2], 2 * 0.15)


@every_filter
def test_a_radar_alone_finds_an_object_that_turned_back_unseen(choice):
    """The prediction is then on the far side of the radar, where the Jacobian's signs are wrong."""

    def there_and_back(stamps):
        x, speed = 5 + 5 * np.abs(stamps - 6), 5 * np.sign(stamps - 6)
        return np.transpose([x, np.ones_like(x), speed, np.zeros_like(x)])

    log = observe(there_and_back, np.r_[STAMPS[:100], 11.95, 12])
    *_, predicted, corrected = means(follow(log.measurements, choice, [Sensor.RADAR]))
    assert predicted[0] < 0 < log.truth[-1, 0]
    assert math.dist(corrected[:2], log.truth[-1, :2]) < 3


@every_filter
def test_a_lone_outlier_is_passed_over_but_a_lasting_jump_is_followed(choice):
    log = observe(weave(), STAMPS)
    clean = errors(log, choice, skip=20)
    for line in (100, 151, 200):
        log.measurements[line].values[0] += 20
    assert_array_less(errors(log, choice, skip=20), 1.1 * clean)
    for line in log.measurements[250::2]:
        line.values[0] += 20
    end = means(follow(log.measurements, choice, [Sensor.LIDAR]))[-1]
    assert math.dist(end[:2], log.truth[-1, :2] + (20, 0)) < 3


def test_an_unused_sensor_leaves_no_trace():
    measurements = observe(weave(), STAMPS[:60]).measurements
    alone = follow(measurements[1::2], BICYCLE_UKF)
    among = follow(measurements, BICYCLE_UKF, [Sensor.RADAR])
    assert (means(among[1::2]) == means(alone)).all()
    assert list(consistency(among)) == [Sensor.RADAR]


def test_the_track_starts_at_the_first_measurement():
    (point,) = follow([Measurement(0, Sensor.RADAR, np.array([10, math.pi / 2, 3]))], BICYCLE_UKF)
    assert_allclose(point.kinematics.mean, [0, 10, 0, 3], atol=0.01)
    assert point.nis is None


def test_a_collapsed_covariance_gets_a_message():
    perfect = Settings(tangent_fit, noise=SensorNoise(lidar=0))
    with pytest.raises(InputError, match="noise settings"):
        follow([Measurement(0, Sensor.LIDAR, np.zeros(2))] * 3, perfect)


@pytest.mark.parametrize("name", [name for name, each in FILTERS.items() if each.bicycle])
def test_a_track_that_a_wild_fix_has_flung_away_begins_anew(name):
    radar, lidar = Sensor.RADAR, Sensor.LIDAR
    lines = [(0, radar, 0, 0, 0), (0, lidar, 0, 0), (0, radar, 0, 0, 0), (0, lidar, 0, 0)]
    lines += [(1e-6, lidar, 0, 11286), (0.05, lidar, 0, 3740133), (1.05, radar, 1, 0, 0)]
    measurements = [Measurement(t, kind, np.array(values, float)) for t, kind, *values in lines]
    last = follow(measurements, FILTERS[name])[-1].kinematics
    assert_allclose(last.mean[:2], [1, 0], atol=0.01)
    assert (last.covariance.diagonal() > 0).all()


places = st.floats(-1e7, 1e7) | st.floats(-3, 3)
lidar = st.tuples(st.just(Sensor.LIDAR), st.tuples(places, places))
radar = st.tuples(
    st.just(Sensor.RADAR), st.tuples(st.floats(-2, 1e4), st.floats(-7, 7), st.floats(-1e4, 1e4))
)
gaps = st.sampled_from([0, 1e-6, 0.05, 1, 100, 1e9])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(FILTERS.values())), st.lists(st.tuples(gaps, lidar | radar)))
def test_any_log_gives_a_finite_track(choice, lines):
    stamps = np.cumsum([gap for gap, _ in lines])
    measurements = [
        Measurement(stamp, sensor, np.array(values))
        for stamp, (_, (sensor, values)) in zip(stamps, lines, strict=True)
    ]
    for point in follow(measurements, choice):
        assert np.isfinite(point.kinematics.mean).all()
        assert (point.kinematics.covariance.diagonal() > 0).all()
