import math
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from ekf_localizer.cli.main import main
from ekf_localizer.geometry import wrap
from ekf_localizer.landmarks.map import Wall
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.readings import Odometry
from ekf_localizer.simulation import site
from ekf_localizer.simulation.layout import Area, numbered, poles, scatter
from ekf_localizer.simulation.route import Route
from ekf_localizer.simulation.site import Site
from test.landmarks import grids
from test.localization.drives import scenario, track

HALL = scenario("hall")
ROOM = Area(-9.0, -6.0, 9.0, 6.0)
# So long a loop that the drive stays on its first straight: along y = 0, at about 3 m/s.
STRAIGHT = Route(
    (*((x, 0.0) for x in range(0, 101, 10)), (0.0, 90.0), *((x, 0.0) for x in range(-100, 0, 10))),
    top_speed=16.0,
    acceleration=8.0,
)
CORRIDOR = site.Wall(-200, -1.2, 200, -1.2), site.Wall(200, 1.5, -200, 1.5)


def among(walls, unmapped=(), **changes):
    mapped = tuple(Site((), walls=walls).outlines())
    return replace(HALL, site=Site((), walls=(*walls, *unmapped)), mapped_walls=mapped, **changes)


def stds(result, axis):
    return np.sqrt(result.covariances[:, axis, axis])


@cache
def corridor(seed):
    return track(among(CORRIDOR, route=STRAIGHT, seed=seed))


@pytest.mark.parametrize("seed", range(3))
def test_a_room_is_tracked_within_a_centimetre_and_the_ellipse_is_honest(seed):
    result = track(among(ROOM.walls(), seed=seed))
    assert result.rmse() < 0.01
    assert result.coverage() > 0.9
    assert np.hypot(stds(result, 0), stds(result, 1))[result.times > 2].max() < 0.03


def test_boxes_that_the_map_lacks_do_not_pull_the_pose():
    places = scatter(ROOM, HALL.route, 12, 1.5, np.random.default_rng(0))
    boxes = [Area.around(place, 0.5) for place in places]
    # These stand so near the walls that their beams could be taken for the walls'.
    boxes += [Area(x, 5.8, x + 1.5, 6.0) for x in (-6, -2, 2, 6)] + [Area(8.85, -2, 9.0, 1)]
    result = track(among(ROOM.walls(), [wall for box in boxes for wall in box.walls()]))
    assert len(places) == 12
    assert result.rmse() < 0.015
    assert result.coverage() > 0.9


@pytest.mark.parametrize("degrees", [20, -20, 30, -30])
def test_a_turn_that_odometry_invents_within_one_scan_is_undone(degrees):
    def spoilt(reading):
        if isinstance(reading, Odometry) and 4.01 < reading.stamp - HALL.start_stamp < 4.11:
            return reading._replace(yaw_rate=reading.yaw_rate + math.radians(degrees) / 0.1)
        return reading

    result = track(HALL, map(spoilt, HALL.readings()))
    assert np.abs(result.yaw_errors).max() > math.radians(abs(degrees)) / 2
    assert np.abs(result.yaw_errors[result.times > 4.5]).max() < math.radians(1)
    assert result.rmse(since=4.5) < 0.02
    assert result.coverage(since=4.5) > 0.9


@pytest.mark.parametrize("seed", range(1, 4))
def test_along_a_bare_corridor_the_doubt_grows_and_holds_the_error(seed):
    result = corridor(seed)
    along, across, settled = stds(result, 0), stds(result, 1), result.times > 2
    assert abs(result.errors[-1, 0]) > 0.1
    assert along.min() > 0.9 * along[0]
    assert along[-1] > 2 * along[0]
    assert (np.abs(result.errors[:, 0]) < 2 * along).all()
    assert across[settled].max() < 0.03
    assert np.abs(result.errors[settled, 1]).max() < 0.02


def test_a_thin_wall_is_not_matched_to_its_far_face():
    """The map has only the face that was seen from the next room, 4 cm behind the near one."""
    run = among(CORRIDOR[:1], CORRIDOR[1:], route=STRAIGHT, duration=4.0)

    def sideways_error(one_sided):
        far_face = Wall(np.array([[-200, 1.54], [200, 1.54]]), one_sided=one_sided)
        result = track(replace(run, mapped_walls=(*run.mapped_walls, far_face)))
        return abs(result.errors[result.times > 2, 1].mean())

    assert sideways_error(one_sided=True) < 0.003
    assert sideways_error(one_sided=False) > 0.01


def test_posts_fix_the_place_along_a_corridor_and_its_walls_the_rest():
    bare = among(CORRIDOR, route=STRAIGHT)
    posts = numbered(poles([(6.0, 0.9), (19.0, -0.7)], 0.04, True))
    both = replace(bare, site=replace(bare.site, landmarks=posts))
    together, posts_alone = track(both), track(replace(both, mapped_walls=()))
    assert together.rmse() < 0.02
    assert together.coverage() > 0.9
    assert stds(together, 0)[-1] < stds(corridor(bare.seed), 0)[-1] / 5
    assert stds(together, 2).mean() < stds(posts_alone, 2).mean() / 2


def test_a_grid_and_its_converted_map_give_the_same_poses(tmp_path):
    outlines = [grids.room(6 + 6j, 10 + 9j, 0.03), grids.block(6.2 + 6j, 1 + 0.6j, 0.5)]
    grid, converted = grids.save(grids.drawn(outlines), tmp_path), tmp_path / "walls.yaml"
    assert main(["convert", str(grid), "--output", str(converted)]) == 0
    walls = [
        site.Wall(*start, *end) for line in map(grids.xy, outlines) for start, end in pairwise(line)
    ]
    route = Route(((6.0, 3.0), (9.0, 6.0), (6.0, 9.0), (3.0, 6.0)), top_speed=1.5)
    run = among(walls, route=route, duration=5.0)
    one, other = (
        track(replace(run, mapped_walls=load_map(file).walls)) for file in (grid, converted)
    )
    assert one.rmse() < 0.02
    assert np.hypot(*(one.errors - other.errors).T).max() < 0.002
    assert np.abs(wrap(one.yaw_errors - other.yaw_errors)).max() < 0.0005
