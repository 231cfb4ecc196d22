import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from mcap.writer import CompressionType, IndexType

from ekf_localizer.bags.bag import open_bag, read_readings
from ekf_localizer.bags.salvage import salvage_sqlite
from ekf_localizer.bags.topics import Role
from ekf_localizer.errors import InputError
from ekf_localizer.messages.fields import stamp_of
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Scan
from test.bags.bags import KINDS, write_bag, write_mcap, write_ros1_bag
from test.messages import build
from test.messages.drive import SCENARIO, messages, on

STREAM = messages(replace(SCENARIO, duration=6.0))
STAMPS = [stamp_of(message) for message in on("odom", STREAM)]
ROLES = {"/odom": Role.ODOMETRY, "/scan": Role.SCAN, "/tf_static": Role.STATIC_TF}


def read(path):
    """Return the odometry's stamps, and the notes."""
    with open_bag(path) as bag:
        read_back = list(bag.messages(bag.topics.keys() & {"/odom", "/scan", "/tf"}))
    return [stamp_of(message) for message in on("/odom", read_back)], " ".join(bag.notes)


def storage_of(folder):
    return next(file for file in folder.iterdir() if file.name != "metadata.yaml")


def cut(path, share):
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_rosbag2_is_read_as_a_folder_and_as_a_file(tmp_path, kind):
    folder = write_bag(tmp_path / "bag", STREAM, kind).rename(tmp_path / "Süd #2, 50%")
    assert read(folder) == read(storage_of(folder)) == (STAMPS, "")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": CompressionType.LZ4},
        {"index_types": IndexType.CHUNK},
        {"index_types": IndexType.NONE},
        {"use_chunking": False},
        {"use_statistics": False},
        {"repeat_channels": False, "repeat_schemas": False},
    ],
    ids=str,
)
def test_an_mcap_is_read_whichever_indexes_and_definitions_it_lacks(tmp_path, options):
    assert read(write_mcap(tmp_path / "a.mcap", STREAM, **options)) == (STAMPS, "")


@pytest.mark.parametrize("encoding", ["", "unknown"])
def test_a_definition_that_the_sqlite_recorder_did_not_find_is_no_damage(tmp_path, encoding):
    folder = write_bag(tmp_path / "bag", [*STREAM, ("odd", build.scan(1.0))], "sqlite")
    with closing(sqlite3.connect(storage_of(folder))) as database, database:
        database.execute("UPDATE message_definitions SET encoding = ?", [encoding])
    assert read(folder) == (STAMPS, "")


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros1_bag_is_read_whole_and_cut_short(tmp_path, compression):
    path = write_ros1_bag(tmp_path / "old.bag", STREAM, compression)
    assert read(path) == (STAMPS, "")
    cut(path, 0.6)
    stamps, notes = read(path)
    assert stamps == STAMPS[: len(stamps)]
    assert len(stamps) > 0.5 * len(STAMPS)
    assert "cut short" in notes


@pytest.mark.parametrize("kind", KINDS)
def test_a_bag_that_was_cut_short_is_read_up_to_the_cut(tmp_path, kind):
    folder = write_bag(tmp_path / "bag", STREAM, kind)
    cut(storage_of(folder), 0.7)
    stamps, notes = read(folder)
    assert stamps == STAMPS[: len(stamps)]
    assert len(stamps) > 0.4 * len(STAMPS)
    assert "cut short" in notes


@pytest.mark.parametrize("share", [0.1, 0.5, 0.999])
def test_the_rows_of_a_short_sqlite_file_are_found_though_its_upper_pages_are_gone(tmp_path, share):
    database = storage_of(write_bag(tmp_path / "bag", STREAM * 4, "sqlite"))
    with closing(sqlite3.connect(database)) as connection:
        rows = [data for (data,) in connection.execute("SELECT data FROM messages")]
    cut(database, share)
    salvaged = [raw.data for raw in salvage_sqlite(database)]
    assert len(salvaged) > 0.8 * share * len(rows)
    assert salvaged[:-10] == rows[: len(salvaged) - 10]


def test_reading_goes_on_past_a_damaged_chunk(tmp_path):
    path = write_ros1_bag(tmp_path / "old.bag", STREAM, "BZ2")
    data = bytearray(path.read_bytes())
    middle = data.index(b"BZh", len(data) // 2) + 100
    data[middle : middle + 20] = bytes(20)
    path.write_bytes(data)
    stamps, notes = read(path)
    assert stamps == sorted(set(stamps))
    assert (stamps[-1], len(stamps) < len(STAMPS)) == (STAMPS[-1], True)
    assert "damaged" in notes


@pytest.mark.parametrize("kind", ["mcap", "sqlite"])
def test_reading_goes_on_past_junk_in_the_middle_of_a_rosbag2(tmp_path, kind):
    if kind == "mcap":
        path = write_mcap(tmp_path / "a.mcap", STREAM)
        start, size = path.read_bytes().index(b"zstd", path.stat().st_size // 2) + 100, 20
    else:
        path = storage_of(write_bag(tmp_path / "bag", STREAM, kind))
        start, size = path.stat().st_size // 2, 40_000
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\x0d" * size)  # In sqlite, that byte begins a page of rows.
    stamps, notes = read(path)
    assert stamps == sorted(set(stamps))
    assert stamps[-1] == STAMPS[-1]
    assert 0.9 * len(STAMPS) < len(stamps) < len(STAMPS)
    assert "damaged" in notes


def test_the_log_that_a_killed_sqlite_recorder_leaves_is_read(tmp_path):
    database = storage_of(write_bag(tmp_path / "bag", STREAM, "sqlite"))
    with closing(sqlite3.connect(database, isolation_level=None)) as recorder:
        rows = recorder.execute("SELECT * FROM messages").fetchall()
        recorder.executescript("DELETE FROM messages; PRAGMA journal_mode = WAL; BEGIN")
        recorder.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        recorder.execute("COMMIT")
        shutil.copytree(tmp_path / "bag", tmp_path / "killed")
    assert read(tmp_path / "killed")[0] == STAMPS


@pytest.mark.parametrize("metadata", [None, "", "{[", "rosbag2_bagfile_information: 3"])
def test_split_files_without_usable_metadata_are_read_in_their_order(tmp_path, metadata):
    folder = tmp_path / "bag"
    folder.mkdir()
    for name, part in (("run_2", STREAM[:300]), ("run_10", STREAM[300:])):
        storage_of(write_bag(tmp_path / name, part)).rename(folder / f"{name}.mcap")
    if metadata is not None:
        (folder / "metadata.yaml").write_text(metadata)
    stamps, notes = read(folder)
    assert stamps == STAMPS
    assert "metadata.yaml" in notes


def test_messages_that_are_compressed_one_by_one_need_no_metadata(tmp_path):
    folder = write_bag(tmp_path / "bag", STREAM, "zstd messages")
    (folder / "metadata.yaml").unlink()
    assert read(folder)[0] == STAMPS


def test_a_missing_split_is_named_and_the_rest_is_read(tmp_path):
    folder = write_bag(tmp_path / "bag", STREAM)
    (folder / "metadata.yaml").write_text(
        "rosbag2_bagfile_information: {relative_file_paths: [gone.mcap, bag.mcap]}"
    )
    stamps, notes = read(folder)
    assert stamps == STAMPS
    assert "gone.mcap" in notes


def test_unknown_types_are_passed_over_and_damaged_messages_counted(tmp_path):
    stream = [*STREAM, ("odom", b"\x00\x01\x00\x00junk"), ("odom", b""), ("odd", build.scan(1.0))]
    folder = write_bag(tmp_path / "bag", stream, "sqlite")
    with closing(sqlite3.connect(storage_of(folder))) as database, database:
        database.execute("UPDATE topics SET type = 'acme/msg/Odd' WHERE name = '/odd'")
    stamps, notes = read(folder)
    assert stamps == STAMPS
    assert "2 messages on /odom are damaged" in notes


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.db3.zstd", "a.txt"])
@pytest.mark.parametrize("content", [None, b"", b"not a bag at all" * 100])
def test_what_is_no_bag_is_refused_by_name(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


def test_the_folder_above_a_bag_points_to_it(tmp_path):
    write_bag(tmp_path / "inner", STREAM[:5])
    with pytest.raises(InputError, match=r"Did you mean .*inner"):
        read(tmp_path)


def test_readings_skip_a_false_start_and_end_where_the_bag_loops(tmp_path):
    stream = [("odom", build.odometry(9e7)), *STREAM, *STREAM]
    with open_bag(write_bag(tmp_path / "bag", stream)) as bag:
        readings = list(read_readings(bag, ROLES, Intake(Parameters())))
    assert [each.stamp for each in readings if not isinstance(each, Scan)] == STAMPS
    assert len(readings) == len(STAMPS) + len(on("scan", STREAM))
    assert "-6.0 s" in bag.notes[0]
