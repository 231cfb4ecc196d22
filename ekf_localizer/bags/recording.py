"""Writing a simulated run as a folder: a ROS 2 bag with its map and its truth."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Final

import numpy as np
import yaml
from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import require_free, staged, stop_signals_held
from ekf_localizer.landmarks.map_file import format_map
from ekf_localizer.simulation.messages import NANOSECONDS, TOPIC_TYPES, MessageMaker
from ekf_localizer.simulation.scenario import Scenario

BAG, MAP, TRUTH, FACTS = "bag", "map.yaml", "truth.csv", "recording.yaml"
TRUTH_RATE = 50.0
BAG_VERSION: Final = 8  # Humble cannot read the QoS of later ones, nor MCAP without a plugin.

_UNSET = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


def write_recording(scenario: Scenario, folder: Path) -> None:
    """Write the four parts, none of which may exist. They appear once all are complete."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the recording.")
    _require_room(folder)
    with ExitStack() as hold, staged(folder / FACTS) as facts:
        scratch = facts.parent
        facts.write_text(_format_facts(scenario), encoding="utf-8")
        (scratch / MAP).write_text(format_map(scenario.landmark_map), encoding="utf-8")
        _write_truth(scenario, scratch / TRUTH)
        _write_bag(scenario, scratch / BAG)
        _require_room(folder)  # Something may have appeared in the meantime.
        hold.enter_context(stop_signals_held())
        for name in (BAG, MAP, TRUTH):
            (scratch / name).rename(folder / name)


def _require_room(folder: Path) -> None:
    for name in (BAG, MAP, TRUTH, FACTS):
        require_free(folder / name, "Choose another output folder")


def _format_facts(scenario: Scenario) -> str:
    pose = [round(value, 6) for value in scenario.initial_pose]
    facts = {"initial_pose": pose, "wheelbase": scenario.wheelbase}
    return yaml.safe_dump(facts, default_flow_style=None)


def _write_truth(scenario: Scenario, path: Path) -> None:
    times = np.arange(math.floor(scenario.duration * TRUTH_RATE) + 1) / TRUTH_RATE
    stamps = scenario.start_stamp + times
    table = np.column_stack((stamps, scenario.truth(stamps)))
    np.savetxt(path, table, fmt="%.6f", delimiter=",", header="t,x,y,yaw", comments="")


def _write_bag(scenario: Scenario, path: Path) -> None:
    store = get_typestore(Stores.ROS2_JAZZY)
    maker = MessageMaker(store.types.__getitem__, np.float32)
    with Writer(path, version=BAG_VERSION, storage_plugin=StoragePlugin.SQLITE3) as writer:
        connections = {
            topic: writer.add_connection(
                f"/{topic}",
                message_type,
                typestore=store,
                offered_qos_profiles=[_LATCHED] if topic == "tf_static" else [],
            )
            for topic, message_type in TOPIC_TYPES.items()
        }
        for arrival, topic, message in maker.stream(scenario):
            data = store.serialize_cdr(message, TOPIC_TYPES[topic])
            writer.write(connections[topic], round(arrival * NANOSECONDS), data)
