"""A gyro counts for what it has proved worth."""

import math
from functools import cache

import numpy as np
import pytest

from benchmarks.faults import robot
from ekf_localizer.geometry import wrap
from ekf_localizer.localization.localizer import FAULTY_GYRO, SILENT_GYRO, Localizer
from ekf_localizer.readings import Gyro, Odometry
from test.localization.drives import feed, track

BLIND = robot(duration=22.0, blind=(14.0, 20.0))
SCALE, BIAS = 1.02, 0.015


def readings(gyro=None, is_skidding=True, latency=0.0, until=math.inf):
    """`gyro` gives a reading for a true rate."""
    random, start = np.random.default_rng(0), BLIND.start_stamp
    for reading in BLIND.readings():
        if isinstance(reading, Odometry):
            time = reading.stamp - start
            for stamp in reading.stamp - np.array([0.02, 0.0]) if gyro and time < until else ():
                first, last = BLIND.truth(stamp - latency - np.array([0.02, 0.0]))[:, 2]
                yield Gyro(stamp, gyro(wrap(last - first) / 0.02, random))
            grip = 1.4 + 0.3 * math.sin(time / 1.3) if is_skidding else 1.0
            reading = reading._replace(yaw_rate=grip * reading.yaw_rate)
        yield reading


def cheap(rate, random):
    return (rate - BIAS) / SCALE + random.normal(0, 0.002)


@cache
def drive(*arguments, **settings):
    return track(BLIND, readings(*arguments, **settings))


def test_it_keeps_a_blind_skid_steer_on_course():
    assert drive(cheap).rmse() < min(0.03, drive().rmse() / 4)
    assert drive(cheap).coverage() > 0.85


@pytest.mark.parametrize("latency", [0.0, 0.06])
def test_its_errors_are_learnt(latency):
    run = drive(cheap, latency=latency)
    assert run.learnt("gyro.scale") == pytest.approx(SCALE, abs=0.01)
    assert run.learnt("gyro.bias") == pytest.approx(BIAS, abs=0.002)
    assert run.learnt("gyro.latency") == pytest.approx(latency, abs=0.025)
    assert not any(name.startswith("gyro") for name in drive().localizer.learnt())


@pytest.mark.parametrize(
    "gyro",
    [
        lambda rate, random: rate + random.normal(0, 0.3),
        lambda rate, random: 0.0,
        lambda rate, random: math.degrees(cheap(rate, random)),
        lambda rate, random: -cheap(rate, random),
    ],
    ids=["shaken", "stuck", "in degrees", "of the wrong sign"],
)
def test_a_bad_one_leaves_good_wheels_as_good(gyro):
    run = drive(gyro, is_skidding=False)
    assert run.rmse() < 1.5 * drive(is_skidding=False).rmse()
    assert run.coverage() > 0.85


@pytest.mark.parametrize("fault", ["frozen", "saturated"])
def test_one_that_repeats_a_rate_is_left_out_meanwhile(fault):
    rates = []

    def repeating(rate, random):
        is_frozen = fault == "frozen" and len(rates) > 500
        rates.append(rates[-1] if is_frozen else cheap(rate, random))
        return rates[-1] if fault == "frozen" else min(max(rates[-1], -0.2), 0.2)

    run, wheels = drive(repeating, is_skidding=False), drive(is_skidding=False)
    seeing = (run.times > 2) & (run.times < 14)
    assert run.localizer.dropped["stuck gyro"] > 100
    assert np.abs(run.yaw_errors[seeing]).max() < np.abs(wheels.yaw_errors[seeing]).max() + 0.005
    assert run.rmse() < 1.5 * wheels.rmse()
    assert not drive(cheap).localizer.dropped["stuck gyro"]


def test_one_of_the_wrong_sign_is_named():
    run = drive(lambda rate, random: -cheap(rate, random), is_skidding=False)
    assert run.localizer.statistics().gyro_fault == FAULTY_GYRO


def test_when_it_stops_the_wheels_carry_on_and_that_is_said():
    run = drive(cheap, is_skidding=False, until=8.0)
    assert run.rmse() < 1.5 * drive(is_skidding=False).rmse()
    assert run.localizer.statistics().gyro_fault == SILENT_GYRO
    assert not drive(cheap).localizer.statistics().gyro_fault


def test_one_on_another_clock_is_dropped_and_counted():
    localizer = Localizer(BLIND.landmark_map)
    feed(localizer, [Odometry(100.0, 0.0, 0.0), Gyro(5.0, 0.1)])
    assert localizer.dropped == {"gyro far from odometry's time": 1}


def test_the_variances_of_the_velocity_hold_its_errors():
    localizer, squares = Localizer(BLIND.landmark_map), []
    localizer.set_pose(BLIND.initial_pose)
    for reading in readings(is_skidding=False):
        if not isinstance(reading, Odometry):
            localizer.add_scan(reading)
        elif 8 < reading.stamp - BLIND.start_stamp < 14:
            *_, velocity, variances = localizer.add_odometry(reading, with_velocity=True)
            step = BLIND.pose_at(reading.stamp).relative_to(BLIND.pose_at(reading.stamp - 0.001))
            squares.append((np.array(step) / 0.001 - velocity) ** 2 / variances)
        else:
            localizer.add_odometry(reading)
    assert (np.median(squares, axis=0) < 2).all()
    assert np.mean(squares) > 0.05
