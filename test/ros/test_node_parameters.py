from dataclasses import replace

import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters

from test.ros.rig import YARD, messages, nanoseconds, running_rig, starting_at

AMCL_BLOCK = """
amcl:
  ros__parameters:
    alpha1: 0.2
    max_particles: 2000
    laser_min_range: -1.0
    transform_tolerance: 1
"""


@pytest.fixture(scope="module")
def rig(executor, tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    (folder / "nav2.yaml").write_text(AMCL_BLOCK)
    arguments = ["--params-file", str(folder / "nav2.yaml")]
    parameters = starting_at(YARD.initial_pose)
    with running_rig(executor, folder, parameters, arguments=arguments, name="amcl") as rig:
        rig.wait_until_heard()
        yield rig


def test_an_amcl_block_loads_with_one_line_on_what_does_not_apply(rig):
    (line,) = (line for line in rig.log.splitlines() if "alpha1" in line)
    assert "max_particles" in line
    answer = rig.call(GetParameters, "amcl/get_parameters", names=["transform_tolerance"])
    assert answer.values[0].double_value == 1.0


def test_parameters_describe_themselves(rig):
    answer = rig.call(DescribeParameters, "amcl/describe_parameters", names=["wheelbase"])
    assert answer.descriptors[0].description.endswith("(m)")


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("wheelbase", -1.0, "wheelbase"),
        ("wheelbase", "long", "number"),
        ("wheelbse", 1.0, "Did you mean wheelbase"),
        ("max_particles", 10, "do not apply"),
        ("map_file", "other.yaml", "cannot be read"),
        ("scan_topic", "other", "clean it up first"),
    ],
)
def test_a_change_is_refused_with_its_reason(rig, name, value, reason):
    result = rig.set_parameter(name, value)
    assert not result.successful
    assert reason in result.reason


def test_a_value_that_is_in_force_may_be_set_again(rig):
    assert rig.set_parameter("scan_topic", "scan").successful
    assert rig.set_parameter("max_particles", 2000).successful


def test_tuning_takes_effect_at_once(rig):
    stream = messages(replace(YARD, duration=1.0))
    assert rig.set_parameter("sensors.laser.latency", 0.01).successful
    assert rig.set_parameter("transform_tolerance", 2).successful
    rig.drive(stream[:50])
    rig.wait_for(lambda: len(rig.transforms("map", "odom")) == len(rig.poses) > 0)
    corrections = rig.transforms("map", "odom")
    assert nanoseconds(corrections[-1]) - nanoseconds(rig.poses[-1]) == 2 * 10**9

    assert rig.set_parameter("tf_broadcast", False).successful
    rig.drive(stream[50:])
    assert len(rig.poses) > len(corrections) == len(rig.transforms("map", "odom"))
