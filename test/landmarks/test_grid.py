import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.ndimage import binary_dilation

from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.grid import Grid, trace_walls
from test.landmarks.grids import block, drawn, errors, furnished, room, scanned

HALL = room(6 + 6j, 10 + 10j)


def assert_follow(walls, outlines, bias=0.003, rms=0.008):
    offsets, turns = errors(walls, outlines)
    assert abs(offsets.mean()) < bias
    assert np.sqrt(np.mean(offsets**2)) < rms
    assert np.median(turns) < 1


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_grid_gives_the_edges_of_its_blocks(seed):
    outlines, _ = furnished(seed)
    assert_follow(trace_walls(drawn(outlines)), outlines)


@pytest.mark.parametrize(("resolution", "noise"), [(0.05, 0.015), (0.05, 0.002), (0.025, 0.01)])
def test_a_scanned_grid_gives_the_surfaces_within_its_bands(resolution, noise):
    outlines, places = furnished(0)
    assert_follow(trace_walls(scanned(outlines, places, resolution, noise)), outlines)


def test_a_scanned_grid_is_still_known_when_its_unknown_cells_read_as_free():
    outlines, places = furnished(1)
    grid = scanned(outlines, places)
    offsets, _ = errors(trace_walls(grid._replace(cells=grid.cells.clip(0))), outlines)
    assert np.sqrt(np.mean(offsets**2)) < 0.008


def test_a_block_drawn_into_a_scanned_grid_keeps_its_edge():
    outlines, added = [room(6 + 6j, 10 + 10j, 0.2)], block(6 + 6j, 2 + 1j, 0.4)
    grid = scanned(outlines, furnished(0)[1][6:19])
    grid.cells[drawn([room(6 + 6j, 20 + 20j), added]).cells > 0] = 100
    walls = trace_walls(grid)
    assert_follow(walls, outlines, bias=0.005)
    assert_follow(walls, [added], bias=0.005)


@pytest.mark.parametrize("yaw", [0.004, 0.02, 0.1, 0.46, 0.78])
def test_a_slanted_corridor_has_straight_walls_and_no_stairs(yaw):
    corridor = [room(6.01 + 6.02j, 10 + 2j, yaw)]
    places = 6 + 6j + np.linspace(-4.5, 4.5, 19) * np.exp(1j * yaw)
    for grid in (drawn(corridor), scanned(corridor, places)):
        _, turns = errors(trace_walls(grid), corridor)
        assert np.percentile(turns, 80) < 0.3


def test_a_door_frame_is_kept_and_does_not_bend_its_wall():
    frame = block(6 + 1j, 0.2 + 0.2j)
    (wall,) = trace_walls(drawn([HALL, frame]))
    assert abs(errors([wall], [np.array([5.95 + 1.1j, 6.05 + 1.1j])])[0]).max() < 0.02
    assert errors([wall], [np.array([1.5 + 1j, 5.5 + 1j])])[1].max() < 0.1


def test_a_round_pillar_stays_round():
    pillar = 6.01 + 6.02j + 0.3 * np.exp(-1j * np.linspace(0, 2 * np.pi, 60))
    offsets, _ = errors(trace_walls(drawn([HALL, pillar])), [pillar])
    assert np.sqrt(np.mean(offsets**2)) < 0.012


def test_a_single_cell_is_a_tiny_loop_seen_from_outside():
    cells = np.zeros((9, 9), np.int8)
    cells[2, 6] = 100
    (wall,) = trace_walls(Grid(cells, 0.1, Pose(10, 20, np.pi / 2)))
    offsets = wall.points @ (1, 1j) - (9.75 + 20.65j)
    assert abs(offsets).max() < 0.05
    assert np.angle(offsets[1:] / offsets[:-1]).sum() == pytest.approx(-2 * np.pi)


def test_a_partition_has_two_faces_and_a_line_is_seen_from_both_sides():
    partition, line = block(6 + 4j, 6 + 0.15j, 0.1), block(6 + 8j, 6 + 0.05j, 0.1)
    walls = trace_walls(drawn([HALL, partition, line]))
    assert_follow(walls, [partition])
    (middle,) = [wall.points @ (1, 1j) for wall in walls if not wall.one_sided]
    assert abs(((middle - 6 - 8j) * np.exp(-0.1j)).imag).max() < 0.005


@pytest.mark.parametrize("thickness", [0.06, 0.1, 0.2])
def test_a_scanned_partition_keeps_its_faces_apart(thickness):
    partition = block(6 + 7j, 6 + 1j * thickness, 0.07)
    walls = trace_walls(scanned([HALL, partition], furnished(0)[1]))
    offsets, turns = errors(walls, [partition])
    assert abs(np.median(offsets)) < 0.008
    assert np.percentile(turns, 80) < 0.5


def test_the_unseen_back_of_a_band_is_no_wall_and_a_grey_fringe_hides_no_face():
    outlines = [room(6 + 6j, 8 + 8j, 0.2)]
    grid = scanned(outlines, furnished(0)[1][[6, 8, 12, 16, 18]])
    grid.cells[binary_dilation(grid.cells > 0) & (grid.cells == 0)] = -1
    walls = trace_walls(grid)
    assert sum(wall.length for wall in walls) == pytest.approx(32, rel=0.03)
    assert np.median(errors(walls, outlines)[1]) < 1


def test_a_stray_free_cell_behind_a_band_makes_no_wall():
    cells = np.repeat(np.int8([[0], [0], [0], [100], [-1], [-1], [-1]]), 40, axis=1)
    cells[4, 20:23] = 0
    (wall,) = trace_walls(Grid(cells, 0.05, Pose()))
    assert wall.points[0, 0] > wall.points[-1, 0]


def test_a_grid_of_noise_is_refused():
    cells = 100 * np.random.default_rng(0).integers(0, 2, (1500, 1500), np.int8)
    with pytest.raises(InputError, match="limit of 2,000,000"):
        trace_walls(Grid(cells, 0.05, Pose()))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    arrays(
        np.int8,
        array_shapes(min_dims=2, max_dims=2, max_side=14),
        elements=st.sampled_from([0, 100, -1]),
    )
)
def test_any_grid_gives_proper_walls_near_it_or_says_it_has_none(cells):
    try:
        walls = trace_walls(Grid(cells, 1.0, Pose()))
    except InputError as error:
        is_sound = "no walls" in str(error)
    else:
        is_sound = all(
            np.diff(points, axis=0).any(axis=1).all()
            and ((points > -1.5) & (points < np.add(cells.shape[::-1], 1.5))).all()
            for points, _, _ in walls
        )
    assert is_sound
