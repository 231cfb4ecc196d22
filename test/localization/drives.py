"""Short runs through the localizer, for the filter's tests."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks import recoveries
from ekf_localizer.geometry import Pose, follow_arc, wrap
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Observations, Odometry
from ekf_localizer.simulation.catalogue import make_scenario


def scenario(name="yard", duration=8.0, seed=1, **changes):
    return replace(make_scenario(name, seed), duration=duration, **changes)


def feed(localizer, readings):
    """Return the estimates."""
    return list(recoveries.estimates(localizer, readings))


class Track(NamedTuple):
    localizer: Localizer
    times: np.ndarray
    errors: np.ndarray
    covariances: np.ndarray
    yaw_errors: np.ndarray

    def rmse(self, since=2.0):
        return np.sqrt(np.mean(np.sum(self.errors[self.times >= since] ** 2, axis=1)))

    def coverage(self, since=2.0):
        information = np.linalg.inv(self.covariances[:, :2, :2])
        nees = np.einsum("ni,nij,nj->n", self.errors, information, self.errors)
        return np.mean(nees[self.times >= since] < 5.991)

    def learnt(self, name):
        return self.localizer.learnt()[name].value


def track(run, readings=None, parameters=None):
    localizer = Localizer(run.landmark_map, parameters or Parameters(wheelbase=run.wheelbase))
    localizer.set_pose(run.initial_pose)
    estimates = feed(localizer, readings or run.readings())
    stamps, poses, covariances, *_ = map(np.array, zip(*estimates, strict=True))
    errors, times = poses - run.truth(stamps), stamps - run.start_stamp
    return Track(localizer, times, errors[:, :2], covariances, wrap(errors[:, 2]))


def avenue(length):
    """Posts on both sides of the x axis, never evenly spaced."""
    places = np.random.default_rng(0).uniform(-1, 1, (length // 2 + 10, 2))
    return LandmarkMap(
        Landmark(index, 2.0 * index - 10 + dx, (-1) ** index * (3 + dy))
        for index, (dx, dy) in enumerate(places)
    )


def sighted_drive(landmark_map, velocity, duration, noise=0.02, scale=lambda time: 1.0):
    """Yield noisy odometry at 20 Hz, and at 4 Hz the landmarks within 8 m, with `noise` metres."""
    random, pose = np.random.default_rng(0), Pose()
    for tick in range(int(20 * duration)):
        time = tick / 20
        speed, yaw_rate = velocity(time)
        pose = follow_arc(pose, speed / 20, 0.0, yaw_rate / 20) if tick else pose
        yield Odometry(time, *random.normal((speed / scale(time), yaw_rate), 0.02).tolist())
        if tick % 5 == 0:
            near = landmark_map.positions[landmark_map.near(pose.x, pose.y, 8.0)]
            yield Observations.from_points(
                time, random.normal(pose.inverse().transform(near), noise)
            )
