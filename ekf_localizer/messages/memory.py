"""What one localizer hands to the next, over a new map, a jump of the clock or a restart."""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import is_free_or_begins_with, read_bytes
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.motion.reckoning import reckon
from ekf_localizer.parameters.definitions import FARTHEST, Parameters
from ekf_localizer.parameters.loading import build_parameters, describe, flatten, sensor_keys

VERSION_KEY, VERSION = "ekf_localizer_state", 1
LONGEST_ABSENCE = 60.0  # s over which the odometry is trusted to have run on


class Anchor(NamedTuple):
    """What the odometry read at one moment."""

    stamp: float
    pose: Pose
    is_tf: bool


class Guess(NamedTuple):
    pose: Pose
    covariance: Floats | None = None
    anchor: Anchor | None = None
    """The odometry when the pose held, if that is known."""

    def at(self, now: Anchor) -> tuple[Pose, Floats | None]:
        """Return the pose moved on by the odometry, unless that has begun anew meanwhile."""
        then = self.anchor
        if not then or then.is_tf != now.is_tf or not 0 <= now.stamp - then.stamp < LONGEST_ABSENCE:
            return self.pose, self.covariance
        step = now.pose.relative_to(then.pose)
        if 4 * math.hypot(*now.pose) < math.hypot(*step):  # It is back at its origin.
            return self.pose, self.covariance
        covariance = np.zeros((3, 3)) if self.covariance is None else self.covariance
        return reckon(self.pose, covariance, step)


class Memory(NamedTuple):
    calibration: Mapping[str, float]
    """What the drives so far have determined, by parameter name."""
    guess: Guess | None


def with_calibration(parameters: Parameters, calibration: Mapping[str, float]) -> Parameters:
    """Return the parameters with these starting values, each brought within its range."""
    if not calibration:
        return parameters
    starts = {
        name: min(max(calibration[name], about.low), about.high)
        for name, (_, _, about) in describe(sensor_keys(calibration)).items()
        if name in calibration and name.startswith(("odometry.", "gyro.", "sensors."))
    }
    return build_parameters(flatten(parameters) | starts)[0]


def still_valid(
    calibration: Mapping[str, float], before: Mapping[str, object], after: Mapping[str, object]
) -> dict[str, float]:
    """Return the calibration without the values that the user has set anew since it was learnt."""
    changed = {name for name, value in after.items() if value != before.get(name)}
    if "rear_axle_offset" in changed:
        changed.add("odometry.axle_offset")
    if "imu_topic" in changed:
        changed.update(name for name in calibration if name.startswith("gyro."))
    return {name: value for name, value in calibration.items() if name not in changed}


@lru_cache(maxsize=2)
def fingerprint(landmark_map: LandmarkMap) -> str:
    """Return a text that differs between maps whose frames or places differ."""
    digest = hashlib.sha256(landmark_map.frame_id.encode())
    for points in (landmark_map.positions, *(wall.points for wall in landmark_map.walls)):
        digest.update(points.tobytes())
    return digest.hexdigest()


def write_state(memory: Memory, landmark_map: LandmarkMap, parameters: Parameters) -> None:
    """Replace `state_file` in one step, or raise `OSError`."""
    state = {VERSION_KEY: VERSION, "map": fingerprint(landmark_map), **memory._asdict()}
    text = json.dumps(state | {"parameters": flatten(parameters)}, default=np.ndarray.tolist)
    path = Path(os.path.realpath(Path(parameters.state_file).expanduser()))
    if path.exists() and not path.is_file():
        raise OSError("it is a folder or a device")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.new")  # Always this name, so that kills leave no pile.
    with draft.open("w", encoding="utf-8") as stream:
        stream.write(text + "\n")
        stream.flush()
        os.fsync(stream.fileno())  # Or a power cut could leave the new name on an empty file.
    if not is_free_or_begins_with(path, f'{{"{VERSION_KEY}"'):  # It may be the user's own file.
        path.replace(path.with_name(f"{path.name}.ignored"))
    draft.replace(path)


def read_state(landmark_map: LandmarkMap, parameters: Parameters) -> Memory:
    """Return what `state_file` holds, or raise an `InputError` that says why it is of no use."""
    try:
        state = json.loads(read_bytes(Path(parameters.state_file).expanduser(), mebibytes=1))
        if state[VERSION_KEY] != VERSION:
            raise InputError("is of another version.")
        if state["map"] != fingerprint(landmark_map):
            raise InputError("was saved on another map.")
        before, after = state["parameters"], flatten(parameters)
        calibration = still_valid(state["calibration"], before, after)
        if not all(map(math.isfinite, calibration.values())):
            raise ValueError(calibration)
        is_placed_anew = parameters.set_initial_pose and any(
            value != before.get(name) for name, value in after.items() if "initial_pose" in name
        )
        return Memory(calibration, None if is_placed_anew else _parse_guess(state["guess"]))
    except InputError as error:
        reason = str(error)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        reason = "is damaged."
    raise InputError(f"The state file {parameters.state_file} {reason} It is ignored.")


def _parse_guess(saved: Any) -> Guess | None:
    if saved is None:
        return None
    pose, covariance, anchor = saved
    return Guess(
        _parse_pose(pose),
        None if covariance is None else np.array(covariance, float).reshape(3, 3),
        None if anchor is None else Anchor(float(anchor[0]), _parse_pose(anchor[1]), anchor[2]),
    )


def _parse_pose(saved: Any) -> Pose:
    x, y, yaw = map(float, saved)
    if not abs(x) + abs(y) + abs(yaw) < 2 * FARTHEST:
        raise ValueError(saved)
    return Pose(x, y, yaw)
