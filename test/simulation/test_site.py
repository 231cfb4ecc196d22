from ekf_localizer.simulation.layout import Area
from ekf_localizer.simulation.site import Site, Wall


def test_walls_that_join_make_one_outline():
    site = Site((), walls=(*Area(0, 0, 4, 3).walls(), Wall(1, 1, 2, 1)))
    assert [wall.points.tolist() for wall in site.outlines()] == [
        [[0, 3], [0, 0], [4, 0], [4, 3], [0, 3]],
        [[1, 1], [2, 1]],
    ]
