"""Short drives for the survey's tests: with scans, or with sightings from a user's detector."""

from dataclasses import replace
from functools import cache

import numpy as np

from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Observations
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.survey.drive import legs


def gather(readings, parameters=None):
    (drive,) = legs(readings, parameters or Parameters())
    return drive


def yard(**changes):
    return replace(make_scenario("yard", 1).with_lidar(rate=5.0), **{"duration": 20.0} | changes)


@cache
def yard_drive():
    return gather(yard().readings())


def everything(scenario):
    return LandmarkMap(scenario.site.landmarks + scenario.site.unmapped)


def sighted(scenario, reach=12.0, noise=0.02, with_ids=False, rate=4.0, other=None):
    """Return odometry and landmark centres. `other` gives the place of id 99 at a time."""
    landmarks, random = scenario.landmark_map, np.random.default_rng(scenario.seed)
    readings = list(replace(scenario, lidars=()).readings())
    times = np.arange(0.01, scenario.duration, 1 / rate)
    for time, pose in zip(times, scenario.truth(scenario.start_stamp + times), strict=True):
        near = landmarks.near(*pose[:2], reach)
        places, ids = landmarks.positions[near], landmarks.ids[near]
        if other:
            places, ids = np.vstack([places, other(time)]), np.append(ids, 99)
        points = Pose(*pose).inverse().transform(places) + random.normal(0, noise, places.shape)
        stamp = scenario.start_stamp + time
        readings.append(Observations.from_points(stamp, points, ids if with_ids else None))
    return sorted(readings, key=lambda reading: reading.stamp)
