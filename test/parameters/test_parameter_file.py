import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ekf_localizer.errors import InputError
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.parameter_file import format_parameter_file, load_parameters
from ekf_localizer.parameters.reference import with_current_table

PAGE = Path(__file__).parents[2] / "docs/parameters.md"
NAV2 = """
amcl:
  ros__parameters:
    use_sim_time: True
    alpha1: 0.2
    base_frame_id: "base_footprint"
    laser_min_range: -1.0
    laser_max_range: 100.0
    max_particles: 2000
    robot_model_type: "nav2_amcl::DifferentialMotionModel"
    transform_tolerance: 1
    initial_pose: {x: 0.0, y: 0.0, z: 0.0, yaw: 0.0}
local_costmap:
  local_costmap:
    ros__parameters:
      transform_tolerance: 0.3
      plugins: ["voxel_layer", "inflation_layer"]
"""
WRITTEN = {
    "map_file": 'my "maps"/dépôt: #1.yaml',
    "odom_frame_id": "007",
    "base_frame_id": "",
    "tf_broadcast": False,
    "wheelbase": 2.0,
    "sensors.laser.latency": 1e-5,
}


def block(node, values="wheelbase: 2"):
    return f"{node}: {{ros__parameters: {{{values}}}}}\n"


@pytest.fixture
def load(tmp_path):
    def load_text(text, assignments=()):
        (tmp_path / "params.yaml").write_bytes(text.encode())
        return load_parameters(tmp_path / "params.yaml", assignments)

    return load_text


@pytest.mark.parametrize(
    "text",
    [
        *map(block, ["/**", "/*", "ekf_localizer", "/r1/ekf_localizer", "/**/amcl", "renamed"]),
        f"r1:\n  {block('ekf_localizer')}",
        block("/**", "wheelbase: 1") + block("ekf_localizer"),
        block("ekf_localizer", "wheelbase: 1") + block("/**"),
        block("amcl", "wheelbase: 1") + block("ekf_localizer"),
        block("/**") + block("planner", "wheelbase: 1"),
        block("/**") + block("/**", "use_sim_time: true"),
        "\ufeff/**:\r\n  ros__parameters:\r\n    wheelbase: '2e0'\r\n",
    ],
)
def test_the_localizers_block_is_found(load, text):
    assert load(text) == (Parameters(wheelbase=2), [])


def test_a_nav2_file_loads_with_one_line_on_what_does_not_apply(load):
    parameters, (note,) = load(NAV2)
    assert parameters == Parameters(
        base_frame_id="base_footprint", laser_max_range=100, transform_tolerance=1
    )
    assert note.endswith(": alpha1, initial_pose.z, max_particles, robot_model_type.")


def test_what_lyricals_amcl_adds_is_listed_as_not_applying(load):
    _, (note,) = load(block("amcl", "random_seed: -1, introspection_mode: disabled"))
    assert "do not apply" in note
    assert note.endswith(": introspection_mode, random_seed.")


def test_what_kilteds_amcl_adds_is_listed_as_not_applying(load):
    _, (note,) = load(block("amcl", "service_introspection_mode: disabled"))
    assert note.endswith("do not apply: service_introspection_mode.")


def test_an_assignment_overrides_the_file(load):
    assert load(block("/**"), ["wheelbase:=3"])[0].wheelbase == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no ros__parameters"),
        ("wheelbase: 2", "'wheelbase' stands outside ros__parameters"),
        ("/**: {ros_parameters: {wheelbase: 2}}", "Did you mean ros__parameters"),
        ("/**: {ros__parameters: 2}", "name: value"),
        (block("planner") + block("controller"), "no block is the localizer's"),
        (block("r1/amcl") + block("r2/amcl"), "several namespaces"),
        (block("/**", "wheelbase: 2, wheelbase: 3"), "given twice"),
        (block("/**", "initial_pose.x: 2, initial_pose: {x: 3}"), "given twice"),
        (block("/**", "wheelbase: "), "wheelbase has no value"),
        (block("/**", "wheelbase: 2,83"), "decimal comma"),
        (block("/**", "weelbase: 2"), "Did you mean wheelbase"),
        (block("/**", ", ".join(f"p{n}: 0" for n in range(501))), "limit of 500"),
    ],
)
def test_a_fault_is_refused_with_the_file_and_the_cause(load, text, message):
    with pytest.raises(InputError, match=f"params.yaml: .*{message}"):
        load(text)


def written_text():
    comments = {"wheelbase": "two\nlines: " + "long " * 40, "odometry.turn_bias": "Not determined"}
    return format_parameter_file({**WRITTEN, "odometry.turn_bias": None}, comments, "From\r\na bag")


def test_a_written_file_keeps_its_values_for_us_and_for_pyyaml(load):
    assert yaml.safe_load(written_text()) == {"/**": {"ros__parameters": WRITTEN}}
    parameters, _ = load(written_text())
    assert (parameters.odom_frame_id, parameters.sensors["laser"].latency) == ("007", 1e-5)
    assert "# Not determined\n    # odometry.turn_bias:" in written_text()


READ_WITH_RCLPY = """
import json, sys, rclpy
from ekf_localizer.ros.launching import stay_on_loopback
stay_on_loopback()
rclpy.init(args=["--ros-args", "--params-file", sys.argv[1]])
node = rclpy.create_node("any", namespace="r", automatically_declare_parameters_from_overrides=True)
print(json.dumps({name: p.value for name, p in node.get_parameters_by_prefix("").items()}))
"""


@pytest.mark.parametrize(
    ("text", "values"),
    [(written_text(), WRITTEN), (format_parameter_file({"wheelbase": None}, {}), {})],
    ids=["values", "nothing determined"],
)
def test_rclpy_loads_a_written_file(tmp_path, text, values):
    pytest.importorskip("rclpy")
    (tmp_path / "params.yaml").write_text(text, "utf-8")
    command = [sys.executable, "-c", READ_WITH_RCLPY, tmp_path / "params.yaml"]
    loaded = json.loads(subprocess.check_output(command))
    assert {name: repr(loaded[name]) for name in values} == {
        name: repr(value) for name, value in values.items()
    }


def test_the_manuals_example_loads(load):
    (example,) = re.findall(r"```yaml\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    parameters, notes = load(example)
    assert (parameters.initial_pose.yaw, notes) == (-2.2, [])


def test_the_manual_lists_todays_parameters():
    page = PAGE.read_text("utf-8")
    remedy = "Run: python -m ekf_localizer.parameters.reference docs/parameters.md"
    assert page == with_current_table(page), remedy
