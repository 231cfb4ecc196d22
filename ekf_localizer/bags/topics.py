"""Which of a bag's topics to read: by type, with the usual names preferred."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from ekf_localizer.errors import InputError

ODOMETRY = "nav_msgs/msg/Odometry"
SCAN = "sensor_msgs/msg/LaserScan"
CLOUD = "sensor_msgs/msg/PointCloud2"
IMU = "sensor_msgs/msg/Imu"
GRID = "nav_msgs/msg/OccupancyGrid"
TF = "tf2_msgs/msg/TFMessage"
POSE_WITH_COVARIANCE = "geometry_msgs/msg/PoseWithCovarianceStamped"


class Topic(NamedTuple):
    type_name: str
    messages: int


class Role(Enum):
    ODOMETRY = auto()
    SCAN = auto()
    OBSERVATIONS = auto()
    IMU = auto()
    TF = auto()
    STATIC_TF = auto()
    INITIAL_POSE = auto()
    MAP = auto()


class TopicChoice(NamedTuple):
    """The topics that the user named. What is left empty is found."""

    odometry: str = ""
    scans: Sequence[str] = ()
    observations: Sequence[str] = ()


def choose_topics(
    topics: Mapping[str, Topic],
    choice: TopicChoice,
    usual_scans: str | Sequence[str],
    notes: list[str],
    usual_odometry: str = "odom",
    imu: str = "",
) -> dict[str, Role]:
    """Return the role of each topic to be read, or raise `InputError` if that is not clear."""
    odometry = _odometry_topic(topics, choice, usual_odometry)
    usual_scans = [usual_scans] if isinstance(usual_scans, str) else usual_scans
    roles = {odometry: Role.ODOMETRY} if odometry else {}
    roles |= _sensor_topics(topics, choice, usual_scans, odometry)
    robot = next(iter(roles))  # Its namespace is the robot's.
    for usual, role in (("tf", Role.TF), ("tf_static", Role.STATIC_TF)):
        named = [name for name in _of_type(topics, TF) if _last_part(name) == usual]
        roles |= dict.fromkeys([name for name in named if _serves(name, robot)] or named, role)
    if not odometry and Role.TF not in roles.values():
        raise InputError(
            f"The bag has no nav_msgs/Odometry on '{usual_odometry}', and no /tf. Record either. "
            f"{_listing(topics)}"
        )
    initial = _usual(_of_type(topics, POSE_WITH_COVARIANCE), "initialpose", robot)
    roles |= {name: Role.INITIAL_POSE for name in initial if _serves(name, robot)}
    if named := _usual(_of_type(topics, IMU), imu, robot):
        roles[_only(named, "Choose one with -p imu_topic:=TOPIC.")] = Role.IMU
    elif imu:
        have = ", ".join(_of_type(topics, IMU)) or "none"
        notes.append(f"No gyro is used: the bag has no Imu on imu_topic '{imu}'. It has {have}.")
    if not odometry and (others := _of_type(topics, ODOMETRY)):
        notes.append(f"Not read: {', '.join(others)}. By odom_topic, TF is the odometry.")
    absent = [name for name in usual_scans if not _usual(_of_type(topics, SCAN), name, robot)]
    if absent and len(usual_scans) > 1 and not choice.scans:
        notes.append(f"Of scan_topic, the bag lacks {', '.join(absent)}.")
    if unused := [name for name in _of_type(topics, SCAN) if name not in roles]:
        notes.append(f"Not read: {', '.join(unused)}. For several lidars, repeat --scan-topic.")
    return roles


def grid_topic(topics: Mapping[str, Topic], usual: str, robot: str) -> str:
    """Return the topic of the map, for the robot that has the topic `robot`."""
    if not (named := _usual(_of_type(topics, GRID), usual, robot)):
        raise InputError(
            f"There is no map, and the bag has no grid on '{usual}'. "
            "Give --map FILE, or set map_file in the parameters."
        )
    return _only(named, "Choose one with -p map_topic:=TOPIC.")


def find_topic(topics: Mapping[str, Topic], name: str, *type_names: str) -> str:
    """Return the bag's spelling of a topic that the user named."""
    candidates = _of_type(topics, *type_names)
    for candidate in candidates:
        if candidate.strip("/") == name.strip("/"):
            return candidate
    kinds = " or ".join(map(_last_part, type_names))
    remedy = f"Choose from {', '.join(candidates)}." if candidates else _listing(topics)
    raise InputError(f"The bag has no {kinds} messages on '{name}'. {remedy}")


def _odometry_topic(topics: Mapping[str, Topic], choice: TopicChoice, usual: str) -> str:
    """Return the topic, or "" where TF has to serve."""
    if choice.odometry:
        return find_topic(topics, choice.odometry, ODOMETRY)
    candidates = _of_type(topics, ODOMETRY)
    candidates = _usual(candidates, usual, "") or (candidates if usual == "odom" else [])
    return _only(candidates, "Choose one with --odom-topic.") if candidates else ""


def _sensor_topics(
    topics: Mapping[str, Topic], choice: TopicChoice, usual_scans: Sequence[str], odometry: str
) -> dict[str, Role]:
    scans = [find_topic(topics, name, SCAN) for name in choice.scans]
    clouds = [find_topic(topics, name, CLOUD) for name in choice.observations]
    if not (scans or clouds):
        all_scans, all_clouds = _of_type(topics, SCAN), _of_type(topics, CLOUD)
        found = [named for usual in usual_scans if (named := _usual(all_scans, usual, odometry))]
        clouds = _usual(all_clouds, "landmark_observations", odometry)
        if found or (all_scans and not clouds):
            remedy = "Choose with --scan-topic, once for each lidar."
            scans = [_only(named, remedy) for named in found or [all_scans]]
        elif clouds or all_clouds:
            clouds = [_only(clouds or all_clouds, "Choose with --observations-topic.")]
        else:
            raise InputError(
                "The bag has no sensor_msgs/LaserScan, and no PointCloud2 of landmarks. "
                f"Record the lidar too. {_listing(topics)}"
            )
    return dict.fromkeys(scans, Role.SCAN) | dict.fromkeys(clouds, Role.OBSERVATIONS)


def _usual(candidates: list[str], usual: str, odometry: str) -> list[str]:
    """Return the topics of the usual name; if one is in the odometry's namespace, that alone."""
    ending = "/" + usual.strip("/")
    named = [name for name in candidates if f"/{name}".endswith(ending)]
    nearest = sorted((name for name in named if _serves(name, odometry)), key=len)
    return nearest[-1:] or named


def _serves(name: str, odometry: str) -> bool:
    """Whether a topic is global, or in a namespace that the odometry is in too."""
    namespace = name.strip("/").split("/")[:-1]
    return odometry.strip("/").split("/")[: len(namespace)] == namespace


def _only(candidates: list[str], remedy: str) -> str:
    if len(candidates) > 1:
        raise InputError(f"Several topics could be meant: {', '.join(candidates)}. {remedy}")
    return candidates[0]


def _of_type(topics: Mapping[str, Topic], *type_names: str) -> list[str]:
    return sorted(name for name, topic in topics.items() if topic.type_name in type_names)


def _last_part(name: str) -> str:
    return name.rpartition("/")[2]


def _listing(topics: Mapping[str, Topic]) -> str:
    return f"Its topics are {', '.join(sorted(topics))}."
