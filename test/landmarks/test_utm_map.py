import numpy as np
import pytest
from numpy.testing import assert_allclose

from ekf_localizer.geometry import Pose, follow_arc
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.readings import Observations, Odometry

POSTS = np.random.default_rng(0).uniform(-12, 12, (10, 2)).round(3)
UTM = (691607.861, 5334760.394)
SPEED, YAW_RATE = 1.0, 0.2


def truth_at(stamp):
    return follow_arc(Pose(), SPEED * stamp, 0, YAW_RATE * stamp)


def drive(path, origin, is_start_given):
    """Return the last pose of a drive among the posts, relative to `origin`."""
    path.write_text("landmarks:\n" + "".join(f"- {{x: {x}, y: {y}}}\n" for x, y in POSTS + origin))
    localizer, rng = Localizer(load_map(path)), np.random.default_rng(1)
    if is_start_given:
        localizer.set_pose(Pose(*origin))
    for step in range(51):
        estimate = localizer.add_odometry(Odometry(100 + step / 10, 1.03 * SPEED, YAW_RATE))
        seen = rng.normal(truth_at(step / 10).inverse().transform(POSTS), 0.01)
        localizer.add_observations(Observations.from_points(100 + step / 10, seen))
    return np.subtract(estimate.pose, (*origin, 0))


@pytest.mark.parametrize("is_start_given", [True, False])
def test_a_map_in_utm_localizes_as_it_does_at_the_origin(tmp_path, is_start_given):
    far, near = (drive(tmp_path / "map.yaml", origin, is_start_given) for origin in (UTM, (0, 0)))
    assert_allclose(far, truth_at(5), atol=0.03)
    assert_allclose(far, near, atol=1e-4)
