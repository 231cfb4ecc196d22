"""What rclpy makes of the files that the launch files pass, and that the commands read."""

from itertools import permutations
from pathlib import Path

import pytest
from rclpy.node import Node

from ekf_localizer.parameters.parameter_file import load_parameters
from ekf_localizer.ros.launching import file_in_namespace, full_namespace, overriding_file

pytestmark = pytest.mark.usefixtures("executor")


def write_blocks(folder, keys):
    """Give each block its own key as the map."""
    lines = (f"{key}: {{ros__parameters: {{map_file: '{key}'}}}}\n" for key in keys)
    (folder / "params.yaml").write_text("".join(lines))
    return str(folder / "params.yaml")


def map_file_of(name, namespace, *files):
    node = Node(
        name,
        namespace=namespace,
        cli_args=["--ros-args", *(part for file in files for part in ("--params-file", file))],
        automatically_declare_parameters_from_overrides=True,
    )
    value = node.get_parameter_or("map_file").value
    node.destroy_node()
    return value


@pytest.mark.parametrize("keys", list(permutations(["/**", "ekf_localizer", "/**/ekf_localizer"])))
def test_the_later_block_wins_here_as_in_ros_and_a_launch_argument_wins_over_all(tmp_path, keys):
    file = write_blocks(tmp_path, keys)
    assert load_parameters(file)[0].map_file == map_file_of("ekf_localizer", "", file) == keys[-1]
    assert map_file_of("ekf_localizer", "", file, overriding_file(map_file="1: #a")) == "1: #a"
    empty = overriding_file(map_file="", use_sim_time=False)
    assert map_file_of("ekf_localizer", "", file, empty) == keys[-1]


@pytest.mark.parametrize(
    "keys", [["/**", "amcl"], ["amcl", "/**"], ["amcl", "/r1/amcl"], ["r1/amcl", "/r2/amcl"]]
)
def test_nav2s_blocks_hold_in_a_namespace_in_their_order(tmp_path, keys):
    file = file_in_namespace(write_blocks(tmp_path, keys), "/r1")
    assert map_file_of("amcl", "/r1", file) == [key for key in keys if "r2" not in key][-1]


def test_the_copy_keeps_substitutions_whole_and_drops_those_in_comments(tmp_path):
    long = "$(find-pkg-share a_package)/" * 9
    (tmp_path / "a.yaml").write_text(f"# $(var gone)\namcl: {{ros__parameters: {{a: '{long}'}}}}")
    text = Path(file_in_namespace(tmp_path / "a.yaml", "/")).read_text()
    assert (long in text, "gone" in text) == (True, False)


@pytest.mark.parametrize(
    ("pushed", "asked", "namespace"),
    [
        ("", "", "/"),
        ("", "r1", "/r1"),
        ("/r1", "r1", "/r1"),
        ("/r1", "", "/r1"),
        ("/", "/r1", "/r1"),
        ("/rover1", "r1", "/rover1/r1"),
    ],
)
def test_a_namespace_that_is_pushed_and_passed_counts_once(pushed, asked, namespace):
    assert full_namespace(pushed, asked) == namespace
