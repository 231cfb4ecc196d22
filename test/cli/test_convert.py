import numpy as np
import pytest
from PIL import Image

from ekf_localizer.cli.main import main
from ekf_localizer.landmarks.map_file import format_map, load_map
from test.landmarks.grids import drawn, furnished, save


@pytest.fixture
def grid(tmp_path):
    return save(drawn(furnished(0)[0]), tmp_path)


def convert(grid, name, *flags):
    return main(["convert", str(grid), "--output", str(grid.parent / name), *flags])


def test_the_map_has_the_walls_of_the_grid_and_the_picture_shows_both(grid, capsys):
    assert convert(grid, "map.yaml") == 0
    assert "Traced 17 walls" in capsys.readouterr().out
    assert format_map(load_map(grid.with_name("map.yaml"))) == format_map(load_map(grid))
    red, green, _ = np.asarray(Image.open(grid.with_name("map.png")), int).T[:3]
    assert np.mean(red - green > 100) > 0.001
    assert np.mean((red == 140) & (green == 140)) > 0.05


@pytest.mark.parametrize("taken", ["map.yaml", "map.png"])
def test_a_file_is_replaced_only_by_force_and_then_kept(grid, taken):
    grid.with_name(taken).write_text("mine")
    assert convert(grid, "map.yaml") == 2
    assert {path.name for path in grid.parent.glob("map*")} == {taken}
    assert convert(grid, "map.yaml", "--force") == 0
    assert grid.with_name(f"{taken}.1.bak").read_text() == "mine"


@pytest.mark.parametrize("name", ["grid.yaml", "grid.pgm", "map.png"])
def test_not_even_force_lets_one_file_take_the_place_of_another(grid, name, capsys):
    assert convert(grid, name, "--force") == 2
    assert "different names" in capsys.readouterr().err


def test_a_map_is_not_converted(grid, capsys):
    grid.write_text("landmarks: [{x: 0, y: 0}]")
    assert convert(grid, "map.yaml") == 2
    assert "is a map already" in capsys.readouterr().err


def test_check_takes_a_grid(grid, capsys):
    assert main(["check", "--map", str(grid)]) == 0
    assert "17 walls over" in capsys.readouterr().out
