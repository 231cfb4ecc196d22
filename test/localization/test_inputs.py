"""What a Python caller may hand to `Localizer` besides clean doubles."""

import math
from dataclasses import replace

import numpy as np
import pytest

from ekf_localizer.geometry import Pose
from ekf_localizer.localization.localizer import NOT_FINITE, Localizer
from ekf_localizer.readings import Gyro, Observations, Odometry
from test.localization.drives import avenue

POSTS = avenue(4)


def drive(change=lambda seen: seen, meddle=lambda localizer, seen: None):
    localizer = Localizer(POSTS)
    localizer.set_pose(Pose())
    for time in np.arange(0.0, 2.0, 0.1).tolist():
        estimate = localizer.add_odometry(Odometry(time, 1.0, 0.0))
        seen = Observations.from_points(time, POSTS.positions - (time, 0.0), POSTS.ids)
        localizer.add_observations(change(seen))
        meddle(localizer, seen)
    return estimate.pose, localizer.dropped


@pytest.mark.parametrize("kind", ["f4", ">f8"])
def test_other_kinds_of_number_give_the_same_pose(kind):
    def change(seen):
        ranges, bearings = seen.ranges.astype(kind), seen.bearings.astype(kind)
        return replace(seen, ranges=ranges, bearings=bearings, mount=Pose(*np.zeros(3, kind)))

    assert drive(change)[0] == pytest.approx(drive()[0], abs=1e-5)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_values_that_are_not_finite_are_counted_and_change_nothing(bad):
    def with_bad_row(seen):
        ranges, bearings = np.append(seen.ranges, bad), np.append(seen.bearings, 0.0)
        return replace(seen, ranges=ranges, bearings=bearings, ids=np.append(seen.ids, 0))

    def meddle(localizer, seen):
        localizer.add_odometry(Odometry(bad, 1.0, 0.0))
        localizer.add_odometry(Odometry(seen.stamp + 0.01, bad, 0.0))
        localizer.add_gyro(Gyro(seen.stamp, bad))
        localizer.add_observations(replace(seen, stamp=bad))

    assert drive(with_bad_row, meddle) == (drive()[0], {NOT_FINITE: 100})
