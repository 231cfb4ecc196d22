import pytest

from ekf_localizer.errors import InputError
from ekf_localizer.parameters.definitions import InitialPose, Parameters, SensorErrors
from ekf_localizer.parameters.loading import build_parameters, describe, flatten, parse_assignments


def test_nothing_given_is_the_defaults():
    assert build_parameters({}) == (Parameters(), [])


def test_dotted_names_fill_their_groups_and_flatten_back():
    values = {"set_initial_pose": True, "initial_pose.x": 691607.861, "sensors.front.latency": 0.1}
    parameters, notes = build_parameters(values)
    assert parameters == Parameters(
        set_initial_pose=True,
        initial_pose=InitialPose(x=691607.861),
        sensors={"front": SensorErrors(latency=0.1)},
    )
    assert notes == []
    assert build_parameters(flatten(parameters))[0] == parameters


def test_every_default_is_of_its_kind_and_within_its_range():
    defaults = {name: definition.default for name, definition in describe().items()}
    assert build_parameters(defaults) == (Parameters(), [])
    assert {definition.kind for definition in describe(["laser"]).values()} == {bool, float, str}


@pytest.mark.parametrize("one", [1, 1.0, "1", "1e0", " 1. "])
def test_a_float_may_be_an_integer_or_text(one):
    tolerance = build_parameters({"transform_tolerance": one})[0].transform_tolerance
    assert (type(tolerance), tolerance) == (float, 1)


@pytest.mark.parametrize("unset", [None, "null"])
def test_a_dumped_null_is_unset(unset):
    assert build_parameters({"transform_tolerance": unset})[0] == Parameters()


def test_a_sensor_may_be_named_by_its_frame():
    assert list(build_parameters({"sensors./r1/laser.latency": 0})[0].sensors) == ["r1_laser"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"wheelbase": -1}, "wheelbase is -1, which is out of range. Give 0 to 50 m"),
        ({"wheelbase": "2,83"}, "decimal comma"),
        ({"wheelbase": True}, "finite number"),
        ({"initial_pose.x": float("nan")}, "finite number"),
        ({"initial_pose.y": 1e300}, "initial_pose.y is .* out of range"),
        ({"tf_broadcast": "maybe"}, "true or false"),
        ({"odom_topic": ["a", "b"]}, "Write text"),
        ({"scan_topic": []}, "list of names"),
        ({"scan_topic": "[a, ]"}, "list of names"),
        ({"laser_min_range": 5, "laser_max_range": 2}, "not above laser_min_range"),
        ({"wheel_base": 2}, "Did you mean wheelbase"),
        ({"WheelBase": 2}, "Did you mean wheelbase"),
        ({"use_simtime": True}, "Did you mean use_sim_time"),
        ({"initial_pose.theta": 2}, "Did you mean initial_pose"),
        ({"initial_pose": [1, 2, 3]}, "Did you mean initial_pose"),
        ({"sensors.laser.latncy": 0}, "Did you mean sensors.laser.latency"),
        ({"sensor.laser.latency": 0}, "Did you mean sensors.laser.latency"),
        ({"sensors.latency": 0}, "Did you mean sensors.<frame>.latency"),
    ],
)
def test_a_bad_value_or_a_misspelt_name_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        build_parameters(values)


def test_ross_own_names_pass_without_a_word():
    values = {"use_sim_time": True, "qos_overrides./tf.publisher.depth": 5}
    assert build_parameters(values) == (Parameters(), [])


def test_another_nodes_name_is_noted_and_ignored():
    parameters, (note,) = build_parameters({"controller_frequency": 20})
    assert parameters == Parameters()
    assert "controller_frequency" in note


def test_an_initial_pose_that_would_go_unused_is_pointed_out():
    assert "set_initial_pose" in build_parameters({"initial_pose.x": 3})[1][0]


def test_assignments_are_split_and_unquoted():
    assignments = ["wheelbase:=2", "scan_topic := 'a:=b'", "use_sim_time:=true"]
    expected = {"wheelbase": "2", "scan_topic": "a:=b", "use_sim_time": "true"}
    assert parse_assignments(assignments) == expected


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("wheelbase=2", "name:=value"), (":=2", "name:=value"), ("wheel:=2", "mean wheelbase")],
)
def test_a_bad_assignment_is_refused(assignment, message):
    with pytest.raises(InputError, match=message):
        parse_assignments([assignment])


@pytest.mark.parametrize("value", [["/a", "b"], "[/a, 'b']", ["/a", "b", "/a"]])
def test_scan_topic_takes_a_list(value):
    assert build_parameters({"scan_topic": value})[0].scan_topics == ("/a", "b")
