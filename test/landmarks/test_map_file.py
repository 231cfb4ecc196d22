import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map import Landmark, LandmarkMap, Wall
from ekf_localizer.landmarks.map_file import format_map, load_map
from test.shared_data import shared

CLEAN = """\
frame_id: site
landmarks:
  - {id: 10, x: 2.5, y: -4.5, radius: 0.03, reflective: true, std: 0.01}
  - id: 2
    name: dock door
    x: 9.5
    y: 0
    width: 0.05
    facing: 3.1416
"""
LANDMARKS = (
    Landmark(10, 2.5, -4.5, radius=0.03, reflective=True, std=0.01),
    Landmark(2, 9.5, 0, width=0.05, facing=3.1416, name="dock door"),
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "site.yaml"

    def load_text(text):
        path.write_bytes(text.encode())
        return load_map(path)

    return load_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("0.01", "1e-2"),
        CLEAN.replace("2.5", '"2.5"').replace("10", "'10'").replace("true", '"true"'),
        CLEAN.replace("10", "010"),
        CLEAN.replace("10", "10.0"),
        CLEAN.replace("true", "Yes"),
        CLEAN.replace("-4.5", "\N{MINUS SIGN}4.5"),
        CLEAN.replace("id: 2\n    name:", "id:"),
        CLEAN.replace("id: 2\n    name: dock", "id: dock\n    name:"),
        CLEAN.replace("site", "/site"),
        CLEAN.replace("x:", "X:").replace("landmarks", "Landmarks").replace("id:", "ID:"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        f"---\n{CLEAN}    std:\n---\n",
    ],
)
def test_a_map_reads_the_same_however_it_was_typed(load, text):
    loaded = load(text)
    assert (loaded.frame_id, loaded.landmarks) == ("site", LANDMARKS)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("2.5, y: -4.5", "2,5, y: -4,5", r"landmark 1 \(line 3, id '10'\): a decimal comma"),
        ("9.5", "9,5", r"landmark 2 \(line 4, id '2', name 'dock door'\): x .*decimal comma"),
        ("id: 2", "id: 10", "landmark 2 .*id 10 is repeated from landmark 1"),
        ("9.5", ".nan", "landmark 2 .*x is '.nan'.*finite"),
        ("9.5", "NaN", "landmark 2 .*x is 'NaN'.*finite"),
        ("9.5", "1e999", "finite"),
        ("9.5", "9.5 m", "no unit"),
        ("9.5", "[9.5]", "finite number"),
        ("9.5", "", "landmark 2 .*x is missing"),
        ("radius", "raduis", "landmark 1 .*Did you mean radius"),
        ("landmarks", "landmark", "Did you mean landmarks"),
        ("std", "colour", "The keys are id, name"),
        ("x: 2.5", "x:2.5", "space after its colon"),
        ("std: 0.01", "name: gate, west", "comma in quotes"),
        ("0.03", "30", "radius is 30.* m"),
        ("0.03", "-0.03", "out of range"),
        ("3.1416", "180", "facing is 180.*rad"),
        ("true", "shiny", "true or false"),
        ("id: 2", "id: -1", "id is -1"),
        ("id: 2", "id: 2.5", "whole number"),
        ("dock door", "[dock]", "Write text"),
        ("std", "width", "both a radius"),
        ("y: 0", "y: 0\n    X: 3", "x is given twice"),
        ("frame_id: site", "landmarks: [{x: 1, y: 2}]", "landmarks is given twice"),
        ("  - id", "  - [1, 2]\n  - id", "landmark 2: is"),
        (CLEAN, "landmarks: []", "no landmarks"),
        (CLEAN, "", "no landmarks"),
        (CLEAN, "image: site.pgm\nresolution: 0.05", "occupancy grid"),
    ],
)
def test_a_fault_is_refused_with_the_file_the_landmark_and_the_cause(load, right, wrong, message):
    with pytest.raises(InputError, match=f"site.yaml: .*{message}"):
        load(CLEAN.replace(right, wrong))


def test_a_missing_map_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.yaml: cannot be read"):
        load_map(tmp_path / "absent.yaml")
    with pytest.raises(InputError, match="Set map_file"):
        load_map("")


def test_a_landmark_without_an_id_takes_its_place_or_else_a_free_one(load):
    ids = ("", "", "2", "5")
    loaded = load("landmarks:\n" + "".join(f"- {{x: 0, y: 0, id: {id_} }}\n" for id_ in ids))
    assert loaded.ids.tolist() == [1, 6, 2, 5]


def test_utm_coordinates_keep_their_millimetres(load):
    text = "landmarks: [{x: 691607.861, y: 5334760.394}, {x: 691607.863, y: 5334760.394}]"
    loaded = load(format_map(load(text)))
    assert loaded.positions.tolist() == [[691607.861, 5334760.394], [691607.863, 5334760.394]]
    assert loaded.near(691607.8632, 5334760.394, 0.001).tolist() == [1]


def test_a_written_map_is_plain_yaml_with_a_line_for_each_landmark():
    from_numpy = Landmark(np.int64(3), np.float64(1e-5), np.float32(2), reflective=np.False_)
    text = format_map(LandmarkMap([*LANDMARKS, from_numpy]))
    assert yaml.safe_load(text)["landmarks"][2] == {"id": 3, "x": 1e-5, "y": 2, "reflective": False}
    assert len(text.splitlines()) == 2 + 3


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    name=st.text(st.characters(max_codepoint=0xD7FF)).map(str.strip)
    | st.sampled_from(["no", "007", "null", "a, b: {c}", "*a"])
)
def test_any_name_survives_writing_and_reading(load, name):
    landmarks = (*LANDMARKS, Landmark(3, 0, 0, name=name))
    assert load(format_map(LandmarkMap(landmarks))).landmarks == landmarks


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    start=st.integers(0, len(CLEAN)),
    length=st.integers(0, 9),
    typed=st.text("-:,[]{}&*!<?#'\" \n\t.0e9x", max_size=5),
)
def test_any_slip_gives_a_finite_map_or_one_line_of_explanation(load, start, length, typed):
    try:
        is_sound = np.isfinite(
            load(CLEAN[:start] + typed + CLEAN[start + length :]).positions
        ).all()
    except InputError as error:
        is_sound = "\n" not in str(error)
    assert is_sound


def test_the_manuals_examples_load(load):
    page = (Path(__file__).parents[2] / "docs/maps.md").read_text("utf-8")
    full, merged = (load(text) for text in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    assert [wall.length for wall in full.walls] == [72, 8]
    assert full.ids.tolist() == [1, 2, 3]
    assert merged.landmarks[1] == Landmark(2, 5, 1, radius=0.04, reflective=True)


@pytest.mark.parametrize("name", ["car_park", "woods", "warehouse_reflectors"])
def test_the_recordings_maps_read_as_pyyaml_reads_them(name):
    path = shared(f"recordings/{name}/map.yaml")
    expected = [Landmark(**entry) for entry in yaml.safe_load(path.read_text())["landmarks"]]
    assert list(load_map(path).landmarks) == expected


def test_a_released_map_still_opens():
    path = shared("released/surveyed.yaml")
    loaded = load_map(path)
    assert (len(loaded), loaded.walls) == (len(yaml.safe_load(path.read_text())["landmarks"]), ())


WALLS = """\
walls:
  - {points: [[0, 0], [44, 0], [44, 28.5]], std: 0.01}
  - points:
      - [1.5, -2]
      - [3, 4]
    one_sided: true
"""


def described(walls):
    return [(wall.points.tolist(), wall.std, wall.one_sided) for wall in walls]


@pytest.mark.parametrize(
    "text",
    [
        WALLS,
        CLEAN + WALLS,
        "landmarks: []\n" + WALLS,
        WALLS.replace("points", "Points").replace("true", "yes").replace("1.5", "'15e-1'"),
        WALLS.replace("[44, 0]", "[44, 0], [44.0, 0]"),
    ],
)
def test_walls_read_the_same_however_they_were_typed_and_survive_writing(load, text):
    loaded = load(text)
    again = load(format_map(loaded))
    expected = [([[0, 0], [44, 0], [44, 28.5]], 0.01, False), ([[1.5, -2], [3, 4]], None, True)]
    assert described(loaded.walls) == described(again.walls) == expected
    assert (again.frame_id, again.landmarks) == (loaded.frame_id, loaded.landmarks)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("28.5", "28,5", r"wall 1 \(line 2\): point 3 .*decimal comma"),
        ("1.5", "1.5 m", r"wall 2 \(line 3\): x of point 1 .*no unit"),
        ("-2", ".nan", "y of point 1 .*finite"),
        ("[3, 4]", "[1.5, -2]", "fewer than two different points"),
        ("[3, 4]", "{x: 3, y: 4}", r"point 2 .*\[x, y\]"),
        ("[[0, 0], [44, 0], [44, 28.5]]", "", "no points"),
        ("one_sided", "onesided", "Did you mean one_sided"),
        ("true", "left", "true or false"),
        ("0.01", "-1", "out of range"),
        ("  - points", "  - [[0, 0], [1, 1]]\n  - points", "wall 2: is"),
        ("28.5", "2850000", "over the limit of 200,000 m"),
        (WALLS, "walls: {points: [[0, 0], [1, 1]]}", "no walls in a list"),
        (WALLS, "walls: []", "no landmarks or walls"),
    ],
)
def test_a_faulty_wall_is_refused_with_its_place_and_the_cause(load, right, wrong, message):
    with pytest.raises(InputError, match=f"site.yaml: .*{message}"):
        load(WALLS.replace(right, wrong))


def test_too_many_points_are_refused_also_through_aliases(load):
    wall = f"- &wall {{points: {[[0, k / 100] for k in range(1000)]}}}\n"
    with pytest.raises(InputError, match="limit of 200,000 points"):
        load("walls:\n" + wall + "- *wall\n" * 200)


def test_a_map_of_walls_alone_has_an_extent_and_is_not_empty():
    wall = Wall(np.array([[-1.0, 2.0], [3.0, 5.0]]))
    alone = LandmarkMap([], walls=[wall])
    assert (len(alone), bool(alone), alone.extent.tolist()) == (0, True, [[-1, 2], [3, 5]])
    assert LandmarkMap(LANDMARKS, walls=[wall]).extent.tolist() == [[-1, -4.5], [9.5, 5]]
