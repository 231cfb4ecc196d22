"""One drive in Gazebo with the real node, from no initial pose: `make test-gazebo`.

The limits are in simulated time, so a slow machine only takes longer.
"""

import math
from contextlib import ExitStack

import numpy as np
import pytest
from scipy.spatial import cKDTree

from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.ros.launching import stay_on_loopback
from ekf_localizer.ros.runtime import ros_executor
from ekf_localizer.simulation.gazebo import ROUTE
from test.gazebo import processes
from test.gazebo.observer import Observer

TO_FIND_THE_POSE, SCORED = 2.0, 60.0  # s
TO_NOTICE, TO_RECOVER, SCORED_AFTER_RECOVERY = 1.0, 2.0, 5.0  # s
RMSE_LIMIT = 0.005  # m
RECOVERED_RMSE_LIMIT = 0.01  # m
LEAST_SHARE_WITH_A_POSE = 0.9


def across_the_yard(pose):
    return Pose(*max(ROUTE.outline.tolist(), key=lambda place: math.dist(place[:2], pose[:2])))


@pytest.fixture(scope="module")
def drive(tmp_path_factory):
    stay_on_loopback()
    with ros_executor([]) as executor, ExitStack() as stack:
        observer = Observer()
        executor.add_node(observer)
        for start in (processes.relay, processes.localizer, processes.route_driver):
            observer.watched.append(stack.enter_context(start()))
        observer.wait_until(observer.is_connected)
        gazebo = processes.gazebo(tmp_path_factory.mktemp("gazebo"))
        observer.watched.append(stack.enter_context(gazebo))
        observer.wait_until(lambda: observer.first_scan is not None)
        observer.run_until(observer.first_scan + TO_FIND_THE_POSE + SCORED)
        with processes.teleport(across_the_yard(observer.true_pose)) as request:
            observer.wait_until(lambda: observer.teleported or request.poll())
        assert observer.teleported, "Gazebo did not move the car"
        observer.run_until(observer.teleported + TO_RECOVER + SCORED_AFTER_RECOVERY)
    return observer


def position_rmse(drive, start, duration):
    moments = [at for at in drive.truth if start <= at / 1000 <= start + duration]
    pairs = [(drive.poses[at], drive.truth[at]) for at in moments if at in drive.poses]
    assert len(pairs) > LEAST_SHARE_WITH_A_POSE * len(moments), drive.states
    x, y, yaw = np.array([np.subtract(*pair) for pair in pairs]).T
    rmse, yaw_rmse = np.sqrt(np.mean([x**2 + y**2, wrap(yaw) ** 2], axis=1))
    print(f"RMSE {1000 * rmse:.2f} mm and {math.degrees(yaw_rmse):.3f}° over {len(pairs)} poses")
    return rmse


def seconds_until(drive, wanted, since):
    changes = (at for at, state in drive.states if at >= since and wanted(state))
    return next(changes, math.inf) - since


def test_the_car_drives_its_whole_route(drive):
    driven = cKDTree([pose[:2] for pose in drive.truth.values()])
    assert driven.query(ROUTE.outline[:, :2])[0].max() < 0.3


def test_finds_the_pose_with_no_initial_guess(drive):
    delay = seconds_until(drive, lambda state: state == "tracking", 0.0) - drive.first_scan
    print(f"tracking {delay:.2f} s after the first scan")
    assert delay <= TO_FIND_THE_POSE, drive.states


def test_tracks_within_five_millimetres(drive):
    assert position_rmse(drive, drive.first_scan + TO_FIND_THE_POSE, SCORED) <= RMSE_LIMIT


def test_keeps_tracking_until_the_teleport(drive):
    states = [state for at, state in drive.states if at < drive.teleported]
    assert states[states.index("tracking") :] == ["tracking"], drive.states


def test_recovers_after_a_teleport(drive):
    noticed = seconds_until(drive, lambda state: state != "tracking", drive.teleported)
    recovered = seconds_until(drive, lambda state: state == "tracking", drive.teleported)
    print(f"out of tracking after {noticed:.2f} s, and back after {recovered:.2f} s")
    assert noticed <= TO_NOTICE, drive.states
    assert recovered <= TO_RECOVER, drive.states
    rmse = position_rmse(drive, drive.teleported + TO_RECOVER, SCORED_AFTER_RECOVERY)
    assert rmse <= RECOVERED_RMSE_LIMIT
