"""One test for each cause of a wrong pose on a real robot, from the messages to the estimate."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest

from benchmarks import faults
from benchmarks.faults import TOP_SPEED
from ekf_localizer.localization.localizer import TIGHTEST_GUESS, Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.replay.evaluation import Errors, compare, score
from ekf_localizer.replay.run import Run
from ekf_localizer.simulation.route import Manoeuvre
from ekf_localizer.simulation.sensors import Lidar

EXACT = 0.005  # m, half the noise of one beam
TIMED = EXACT + TOP_SPEED * 0.005  # m: a drive shows a latency to about 2.5 ms, and this is twice


class Outcome(NamedTuple):
    run: Run
    errors: Errors
    learnt: dict

    @property
    def rmse(self):
        return score(self.errors).position_rmse

    @property
    def sigma(self):
        """The median standard deviation along the ellipse's long axis."""
        return np.median(np.linalg.eigvalsh(self.errors.covariances[:, :2, :2])[:, 1]) ** 0.5


def outcome(fault):
    localizer = Localizer(fault.map, fault.parameters)
    run = faults.localize(localizer, fault.readings(), fault.truth)
    return Outcome(run, compare(run), localizer.learnt())


def assert_holds(result, rmse):
    """Never lost, within `rmse`, and honest without a covariance that is too wide to be of use."""
    assert State.LOST not in result.run.seconds_in_state
    assert result.errors.available > 0.97
    assert result.rmse < rmse
    assert score(result.errors).coverage > 0.85
    assert result.sigma < 2 * max(rmse, TIMED)  # It holds the doubt of the latency as well.


@cache
def clean():
    return outcome(faults.clean())


def test_the_drive_with_no_fault_is_exact():
    assert_holds(clean(), EXACT)


@pytest.mark.parametrize("fault", [faults.smoothed_twist, faults.wrong_twist, faults.second_echoes])
def test_what_adds_nothing_changes_nothing(fault):
    assert outcome(fault()).errors.errors == pytest.approx(clean().errors.errors, abs=1e-4)


def test_empty_bins_give_the_poses_of_a_clean_scan():
    assert outcome(faults.empty_bins()).errors.errors == pytest.approx(
        clean().errors.errors, abs=1e-3
    )


@pytest.mark.parametrize(
    ("fault", "age"), [(faults.bunched_stamps, 0.009), (faults.slow_pose, 0.08)]
)
def test_uneven_odometry_costs_no_more_than_the_age_of_its_pose(fault, age):
    assert_holds(outcome(fault()), EXACT + TOP_SPEED * age / 2)


@pytest.mark.parametrize(("fault", "speed"), [(faults.pushed, 0.4), (faults.stuck, 0.6)])
def test_wheels_that_miss_the_motion_cost_less_than_half_a_scans_worth_of_it(fault, speed):
    result = outcome(fault())
    assert_holds(result, speed * 0.1 / 2)
    assert result.learnt["odometry.speed_scale"].value == pytest.approx(1.02, abs=0.05)


def test_a_gyros_noise_at_rest_teaches_only_its_bias():
    result = outcome(faults.gyro_at_rest())
    assert_holds(result, EXACT)
    assert result.learnt["odometry.turn_bias"].value == pytest.approx(-0.015, abs=0.002)
    mid_sweep = Lidar().sweep_time / 2  # Either end may be the one that is stamped.
    for name, prior in ("sensors.laser.latency", mid_sweep), ("odometry.turn_scale", 1.0):
        assert result.learnt[name].value == pytest.approx(prior, abs=0.01)
        assert not result.learnt[name].determined


def test_driving_sideways_shows_the_latency_and_the_scale():
    result = outcome(faults.sideways())
    assert_holds(result, TIMED)
    assert result.learnt["odometry.speed_scale"].value == pytest.approx(1.02, abs=0.01)


def test_circling_one_post_never_shows_how_far_round_it_the_vehicle_is():
    result = outcome(faults.round_one_post())
    shift, _, turn = TIGHTEST_GUESS
    by_the_guess = 1 / math.hypot(faults.ROUND_THE_POST / shift, 1 / turn)
    assert result.errors.covariances[:, 2, 2].min() > (0.95 * by_the_guess) ** 2
    assert_holds(result, 0.05 * 50.0 / 2)  # The prior of the speed's scale, over half of the drive.


@pytest.mark.parametrize(
    ("fault", "lag"), [(faults.scan_latency, 0.06), (faults.odometry_lag, 0.04)]
)
def test_the_covariance_allows_for_either_clock_being_the_one_that_is_off(fault, lag):
    assert_holds(outcome(fault()), TOP_SPEED * lag)


@pytest.mark.parametrize(
    ("fault", "trusted"), [(faults.scan_latency, "odometry"), (faults.odometry_lag, "sensors")]
)
def test_a_trusted_clock_makes_the_pose_exact(fault, trusted):
    assert_holds(outcome(fault(trusted)), TIMED)


def test_scans_that_are_stamped_at_their_last_beam_need_no_parameter():
    assert_holds(outcome(faults.stamped_at_the_end()), TIMED)


@pytest.mark.parametrize("latency", [0.06, 0.48])
def test_a_stored_latency_is_honest_and_with_a_trusted_clock_exact(latency):
    assert_holds(outcome(faults.stored_latency(latency)), TOP_SPEED * latency)
    unseen = 0.02 * TOP_SPEED * latency  # Odometry alone bridges the time until a scan arrives.
    assert_holds(outcome(faults.stored_latency(latency, "odometry")), TIMED + unseen)


def test_the_time_of_an_untimed_sweep_is_learnt():
    result = outcome(faults.untimed_sweep())
    assert_holds(result, TIMED)
    assert result.learnt["sensors.laser.sweep_error"].value == pytest.approx(0.1, abs=0.005)


def test_a_step_of_the_lidars_clock_goes_into_its_latency():
    result = outcome(faults.clock_step())
    assert_holds(result, TOP_SPEED * 0.04)
    assert result.learnt["sensors.laser.latency"].value == pytest.approx(0.04, abs=0.01)


def test_the_covariance_holds_the_pose_that_a_crooked_mount_hides():
    result = outcome(faults.crooked_mount())
    assert_holds(result, math.hypot(0.03, 0.02) + 0.4 * math.radians(1.5) + EXACT)
    yaw_stds = np.sqrt(result.errors.covariances[:, 2, 2])
    assert np.mean(np.abs(result.errors.errors[:, 2]) < 2 * yaw_stds) > 0.85


def test_a_second_lidars_mount_is_learnt_from_the_first():
    result = outcome(faults.crooked_second_lidar())
    turn = result.learnt["sensors.rear.yaw_offset"].value
    assert math.degrees(turn) == pytest.approx(-1.0, abs=0.1)
    assert_holds(result, EXACT)


def test_a_frozen_scan_is_bridged_by_the_odometry():
    result = outcome(faults.frozen_scan())
    assert_holds(result, 0.01 * TOP_SPEED * 4.0)  # 1 % of the way
    assert np.abs(result.errors.errors[-20:, :2]).max() < 3 * EXACT


@pytest.mark.parametrize("reading", [-math.inf, math.nan, 0.3])
def test_beams_that_are_blocked_invalid_or_too_near_are_not_free_space(reading):
    assert_holds(outcome(faults.hidden_in_a_crowd(reading)), 2 * EXACT)


def test_a_maps_unstated_error_reaches_the_covariance():
    assert_holds(outcome(faults.tape_measured_map()), 0.03)


def test_the_noise_of_a_very_coarse_detector_is_learnt():
    assert_holds(outcome(faults.noisy_detector()), 0.8 / 4)


@pytest.mark.parametrize(
    "pause",
    [
        (7.0, 4.0),
        (7.0, 12.0),
        (5.5, 8.0, Manoeuvre(4.0, 2.0), Manoeuvre(12.0, 9.0)),
        (0.8, 6.0, Manoeuvre(5.0, 9.0)),
        (5.5, 6.0, Manoeuvre(4.0, 20.0), Manoeuvre(6.0, 2.9)),
    ],
    ids=["4 s", "12 s", "rest to rest", "from the odom origin", "back to the odom origin"],
)
def test_the_odometrys_pose_bridges_a_pause(pause):
    result = outcome(faults.paused(*pause))
    distances = np.hypot(*result.errors.errors[:, :2].T)
    assert State.LOST not in result.run.seconds_in_state
    assert distances.max() < 0.05 * TOP_SPEED * pause[1]  # The prior of the speed's scale.
    assert distances[-20:].max() < 3 * EXACT
    assert score(result.errors).coverage > 0.85
