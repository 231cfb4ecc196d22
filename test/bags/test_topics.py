import pytest

from ekf_localizer.bags import topics as bag_topics
from ekf_localizer.bags.topics import Topic, TopicChoice, choose_topics
from ekf_localizer.errors import InputError

TYPES_BY_WORD = {
    "odom": bag_topics.ODOMETRY,
    "scan": bag_topics.SCAN,
    "tf": bag_topics.TF,
    "observations": bag_topics.CLOUD,
    "points": bag_topics.CLOUD,
    "pose": bag_topics.POSE_WITH_COVARIANCE,
}
TWO_ROBOTS = "/r1/odom /r1/scan /r1/tf /r2/odom /r2/scan /r2/tf /r2/initialpose /tf_static"


def chosen(names, usual_scan="scan", **choice):
    topics = {
        name: Topic(next(kind for word, kind in TYPES_BY_WORD.items() if word in name), 1)
        for name in names.split()
    }
    return " ".join(sorted(choose_topics(topics, TopicChoice(**choice), usual_scan, [])))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("/odom /odometry/filtered /scan /scan_raw /points", "/odom /scan"),
        ("/odom /truth/odom /scan /rear/scan", "/odom /scan"),
        ("/wheel_odometry /base_scan /amcl_pose", "/base_scan /wheel_odometry"),
        ("/r1/drive/odom /r1/scan /r1/tf /r2/scan /r2/tf", "/r1/drive/odom /r1/scan /r1/tf"),
        ("/r1/scan /r1/tf /r2/tf", "/r1/scan /r1/tf"),
        ("/odom /tree_points", "/odom /tree_points"),
        ("/odom /scan /landmark_observations", "/landmark_observations /odom /scan"),
        ("/odom /scan /initialpose", "/initialpose /odom /scan"),
        ("/odom /base_scan /r1/tf_static", "/base_scan /odom /r1/tf_static"),
    ],
)
def test_topics_are_found_by_type_with_the_usual_names_preferred(names, expected):
    assert chosen(names) == expected


def test_choosing_one_robots_odometry_chooses_its_other_topics():
    assert chosen(TWO_ROBOTS, odometry="r1/odom") == "/r1/odom /r1/scan /r1/tf /tf_static"


def test_lidars_are_named_by_flags_or_by_the_parameter():
    names = "/odom /scan_a /scan_b"
    assert chosen(names, scans=["scan_a", "/scan_b"]) == names
    assert chosen(names, usual_scan=("/scan_a", "scan_b")) == names
    assert chosen(names, usual_scan="scan_b") == "/odom /scan_b"


@pytest.mark.parametrize(
    ("names", "choice", "words"),
    [
        (TWO_ROBOTS, {}, "/r1/odom, /r2/odom.*--odom-topic"),
        ("/odom /scan_a /scan_b", {}, "/scan_a, /scan_b.*--scan-topic"),
        ("/odom /scan", {"scans": ["/odom"]}, "no LaserScan messages on '/odom'.*/scan"),
        ("/scan", {}, "no nav_msgs/Odometry.*/scan"),
        ("/odom", {}, "no sensor_msgs/LaserScan"),
    ],
)
def test_an_absent_or_ambiguous_topic_is_refused_with_the_candidates(names, choice, words):
    with pytest.raises(InputError, match=words):
        chosen(names, **choice)
