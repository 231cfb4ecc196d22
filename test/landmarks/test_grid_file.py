import numpy as np
import pytest
from PIL import Image

from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map_file import format_map, load_map, load_map_and_grid
from test.landmarks.grids import YAML
from test.shared_data import shared

# As an image holds it, with the top row first.
SHADES = np.repeat(np.uint8([[205], [0], [254], [254], [128]]), 6, axis=1)
CELLS = [-1, 0, 0, 100, -1]


def image_of(shades):
    """Make each row three cells high, which is room for a sensor."""
    return Image.fromarray(np.repeat(shades, 3, axis=0))


def write(folder, text=YAML, image=None, name="grid.pgm"):
    (image or image_of(SHADES)).save(folder / name)
    (folder / "grid.yaml").write_text(text.replace("grid.pgm", name))
    return folder / "grid.yaml"


def column(path):
    return load_map_and_grid(path)[1].grid.cells[::3, 0].tolist()


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.pgm", "L"), ("a.ppm", "RGB"), ("a.bmp", "L"), ("a.tif", "L")]
    + [("a.png", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")],
)
def test_each_image_format_gives_the_same_cells(tmp_path, name, mode):
    assert column(write(tmp_path, image=image_of(SHADES).convert(mode), name=name)) == CELLS


@pytest.mark.parametrize(
    "data",
    [
        b"P2\n# a comment\n6 15\n255\n" + " ".join(map(str, SHADES.repeat(3))).encode() + b"\n",
        b"P5 6 15 65535\n" + (SHADES.repeat(3).astype(int) * 257).astype(">u2").tobytes(),
        b"P5 6 15 100\n" + (SHADES.repeat(3) / 2.55).round().astype("u1").tobytes(),
    ],
    ids=["text", "16 bits", "100 shades"],
)
def test_each_kind_of_pgm_gives_the_same_cells(tmp_path, data):
    path = write(tmp_path)
    (tmp_path / "grid.pgm").write_bytes(data)
    assert column(path) == CELLS


@pytest.mark.parametrize(
    ("right", "other", "cells"),
    [
        ("negate: 0", "negate: true", [-1, 100, 100, 0, 100]),
        ("0.65", "0.45", [100, 0, 0, 100, -1]),
        ("0.196", "0.25", CELLS),
        ("0.196", "0.6", [0, 0, 0, 100, -1]),
        ("negate: 0", "negate: 0\nmode: Scale\nsomething_else: 1", CELLS),
    ],
)
def test_the_keys_decide_what_a_shade_means(tmp_path, right, other, cells):
    assert column(write(tmp_path, YAML.replace(right, other))) == cells


def test_raw_shades_are_per_cent_and_are_not_negated(tmp_path):
    image = image_of(np.repeat(np.uint8([[101], [100], [0], [40]]), 6, axis=1))
    text = YAML.replace("negate: 0", "negate: 1\nmode: raw")
    assert column(write(tmp_path, text, image)) == [40, 0, 100, -1]


def test_what_is_not_opaque_is_unknown(tmp_path):
    alpha = np.full_like(SHADES, 255)
    alpha[3] = 254
    image = image_of(np.dstack([SHADES] * 3 + [alpha]))
    assert column(write(tmp_path, image=image, name="a.png")) == [-1, -1, 0, 100, -1]


def test_the_origin_is_the_lower_left_corner_and_turns_the_grid(tmp_path):
    text = YAML.replace("[0, 0, 0]", "[10, 20, 1.5708]").replace("0.05", "1")
    (wall,) = load_map(write(tmp_path, text, Image.fromarray(SHADES))).walls
    np.testing.assert_allclose(wall.points[:, 0], 6.5, atol=0.05)
    assert 26 >= wall.points[0, 1] > 25 > 21 > wall.points[-1, 1] >= 20


def test_the_image_may_have_an_absolute_path(tmp_path):
    write(tmp_path)
    (tmp_path / "other").mkdir()
    path = tmp_path / "other/grid.yaml"
    path.write_text(YAML.replace("grid.pgm", str(tmp_path / "grid.pgm")))
    assert column(path) == CELLS


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("image: grid", "image: absent", r"absent\.pgm is missing"),
        ("resolution: 0.05", "", "no resolution"),
        ("0.05", "0,05", "decimal comma"),
        ("0.05", "0", "out of range"),
        ("[0, 0, 0]", "[0, 0]", r"\[x, y, yaw\]"),
        ("negate: 0", "negate: 0\nnegate: 1", "given twice"),
        ("negate: 0", "negate: 0\nmode: binary", "trinary, scale, raw"),
        ("0.65", "65", "occupied_thresh is 65"),
        ("0.196", "0.7", "above occupied_thresh"),
        ("negate: 0", "negate: 0\nlandmarks: [{x: 1, y: 2}]", "convert"),
        ("0.196", "0", "no walls"),
    ],
)
def test_a_faulty_description_is_refused(tmp_path, right, wrong, message):
    with pytest.raises(InputError, match=f"grid.yaml: .*{message}"):
        load_map(write(tmp_path, YAML.replace(right, wrong)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "cannot be read"),
        (b"version https://git-lfs", "cannot be read"),
        (b"P5 60 50 255\n\0\0\0", "cannot be read"),
        (b"P2 2 2 255\n0 0 x 0", "cannot be read"),
        (b"P5 10001 10000 255\n", "limit of 100,000,000 cells"),
        (b"P5 900000 900000 255\n", "limit of 100,000,000 cells"),
    ],
)
def test_a_damaged_or_huge_image_is_refused(tmp_path, data, message):
    path = write(tmp_path)
    (tmp_path / "grid.pgm").write_bytes(data)
    with pytest.raises(InputError, match=f"grid.pgm .*{message}"):
        load_map(path)


def test_other_peoples_grids_give_walls_that_survive_writing(tmp_path):
    paths = sorted(shared("grids").glob("*/*.yaml"))
    assert paths
    for path in paths:
        traced = load_map(path)
        (tmp_path / "map.yaml").write_text(format_map(traced))
        for wall, again in zip(traced.walls, load_map(tmp_path / "map.yaml").walls, strict=True):
            assert (wall.points.tolist(), wall[1:]) == (again.points.tolist(), again[1:])
