from dataclasses import replace

import matplotlib.image
import numpy as np
import pytest

from ekf_localizer.cli.main import main
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap, Wall
from ekf_localizer.landmarks.map_file import format_map, load_map
from ekf_localizer.replay.run import CSV_HEADER
from ekf_localizer.report import survey_files
from ekf_localizer.simulation.messages import MessageMaker
from ekf_localizer.simulation.site import Site
from ekf_localizer.survey import least_squares
from test.bags.bags import write_bag
from test.messages.build import STORE
from test.survey.drives import everything, yard

SCENARIO = yard(duration=10.0)
SITE = everything(SCENARIO)
MAKER = MessageMaker(STORE.types.__getitem__, np.float32)


def messages(scenario, localized=False):
    """With `localized`, TF has map → odom from a localizer that is 3 m off for the first 2 s."""
    for arrival, topic, message in MAKER.stream(scenario):
        if localized and topic == "odom":
            position, turn = message.pose.pose.position, message.pose.pose.orientation
            base_in_odom = Pose(position.x, position.y, 2 * np.arctan2(turn.z, turn.w))
            error = Pose(3.0 * (arrival < scenario.start_stamp + 2))
            odom = scenario.pose_at(arrival).compose(error).compose(base_in_odom.inverse())
            yield "tf", MAKER.transforms(arrival, [("map", "odom", odom)])
        yield topic, message


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return write_bag(tmp_path_factory.mktemp("survey") / "bag", messages(SCENARIO))


def run(bag, output, *flags):
    return main(["survey", str(bag), "--output", str(output), *map(str, flags)])


def largest_error(path):
    return SITE.tree.query(load_map(path).positions)[0].max()


@pytest.mark.parametrize("kept", [0, 8])
def test_the_walls_of_an_existing_map_are_kept_and_set_the_frame(kept, bag, tmp_path):
    existing, output, walls = tmp_path / "old.yaml", tmp_path / "new.yaml", SCENARIO.site.outlines()
    existing.write_text(format_map(LandmarkMap(SCENARIO.site.landmarks[:kept], "site", walls)))
    roughly = np.add(SCENARIO.initial_pose, (0.1, -0.1, 0.03))
    assert run(bag, output, "--map", existing, "--initial-pose", *roughly) == 0
    extended = load_map(output)
    assert (extended.frame_id, len(extended.walls)) == ("site", len(walls))
    assert len(extended) > 12
    assert largest_error(output) < 0.03


def test_walls_of_another_site_are_refused(bag, tmp_path, capsys):
    elsewhere = Wall(np.array([[500.0, 0.0], [503.0, 0.0], [503.0, 1.0]]))
    (tmp_path / "old.yaml").write_text(format_map(LandmarkMap([], walls=[elsewhere])))
    flags = "--map", tmp_path / "old.yaml", "--initial-pose", *SCENARIO.initial_pose
    assert run(bag, tmp_path / "new.yaml", *flags) == 2
    assert "cannot be placed among the walls" in capsys.readouterr().err


def test_it_writes_the_map_its_picture_and_the_poses(bag, tmp_path, capsys):
    output, poses = tmp_path / "new folder" / "site.yaml", tmp_path / "poses.csv"
    assert run(bag, output, "--poses", poses, "--initial-pose", *SCENARIO.initial_pose) == 0
    assert largest_error(output) < 0.03
    assert all(each.std and (each.radius or each.width) for each in load_map(output).landmarks)
    assert f"Found {len(load_map(output))} landmarks" in capsys.readouterr().out
    assert matplotlib.image.imread(output.with_suffix(".png")).std() > 0
    assert poses.read_text().startswith(CSV_HEADER)
    rows = np.loadtxt(poses, delimiter=",", skiprows=1, usecols=range(4))
    assert rows[:, 1:3] == pytest.approx(SCENARIO.truth(rows[:, 0])[:, :2], abs=0.04)
    assert 0 < np.diff(rows[:, 0]).min() <= np.diff(rows[:, 0]).max() < 1


def test_the_map_lines_up_with_the_map_frame_in_tf(tmp_path):
    bag = write_bag(tmp_path / "bag", messages(SCENARIO, localized=True))
    assert run(bag, tmp_path / "map.yaml", "--align-to-tf") == 0
    assert largest_error(tmp_path / "map.yaml") < 0.03


def test_a_map_is_extended_in_place_and_the_old_one_is_kept(bag, tmp_path):
    path, text = tmp_path / "map.yaml", format_map(LandmarkMap(SITE.landmarks[:12]))
    path.write_text(text)
    assert run(bag, path, "--map", path, "--force") == 0
    assert path.read_text().startswith(text)
    assert len(load_map(path)) > 20
    assert largest_error(path) < 0.03
    assert (tmp_path / "map.yaml.1.bak").read_text() == text


def test_upkeep_prints_its_changes_and_leaves_the_old_file_alone(bag, tmp_path, capsys):
    first, *others = SITE.landmarks[:12]
    stale = first._replace(x=first.x + 0.4), first._replace(id=77, x=0.3, y=0.2)
    (old := tmp_path / "old.yaml").write_text(text := format_map(LandmarkMap([*stale, *others])))
    assert run(bag, old, "--map", old) == 2
    assert run(bag, tmp_path / "new.yaml", "--map", old, "--reflectors-only") == 0
    printed = capsys.readouterr().out
    for words in (f"Moved landmark {first.id} by 0.40", "Removed landmark 77", "Added landmark 78"):
        assert words in printed
    assert load_map(tmp_path / "new.yaml").reflective[12:].all()
    assert old.read_text() == text


def test_the_picture_never_replaces_the_image_of_the_grid(bag, tmp_path, capsys):
    matplotlib.image.imsave(tmp_path / "map.png", 1 - np.eye(40), cmap="gray")
    (tmp_path / "grid.yaml").write_text(
        "{image: map.png, resolution: 0.05, origin: [0, 0, 0], negate: 0, occupied_thresh: 0.65, "
        "free_thresh: 0.2}"
    )
    assert run(bag, tmp_path / "map.yaml", "--map", tmp_path / "grid.yaml", "--force") == 2
    assert "is the grid's image" in capsys.readouterr().err


def test_too_little_memory_is_a_refusal(bag, tmp_path, monkeypatch, capsys):
    def exhaust(*_, **__):
        raise MemoryError

    monkeypatch.setattr(least_squares, "splu", exhaust)
    assert run(bag, tmp_path / "map.yaml") == 2
    assert "too little memory" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["map.yaml", "map.png", "poses.csv"])
def test_nothing_is_overwritten_without_force(name, bag, tmp_path, capsys):
    (tmp_path / name).write_text("mine")
    assert run(bag, tmp_path / "map.yaml", "--poses", tmp_path / "poses.csv") == 2
    assert f"{name} exists already" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_interruption_while_writing_leaves_the_old_map(bag, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(survey_files, "plot_survey", interrupt)
    (tmp_path / "map.yaml").write_text("mine")
    assert run(bag, tmp_path / "map.yaml", "--force") == 130
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("output", "flags", "words"),
    [
        ("map.yaml", ["--align-to-tf"], "No transform in the bag joins 'map' to 'odom'"),
        ("map.yaml", ["--align-to-tf", "--initial-pose", 0, 0, 0], "Give it without them"),
        ("map.yaml", ["--map", "absent.yaml"], "absent.yaml"),
        ("map.yaml", ["--poses", "map.yaml"], "need different names"),
        ("map.png", [], "need different names"),
        (".", ["--force"], "is a folder"),
    ],
)
def test_what_cannot_be_done_is_refused(output, flags, words, bag, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run(bag, output, *flags) == 2
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_bare_room_gives_no_map_and_status_1(tmp_path, capsys):
    bare = replace(SCENARIO, site=Site((), walls=SCENARIO.site.walls), duration=6.0)
    assert run(write_bag(tmp_path / "bag", messages(bare)), tmp_path / "map.yaml") == 1
    assert "so there is no map" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["bag"]
