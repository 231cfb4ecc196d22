"""Follow each landmark from scan to scan, which gives a first path and a track for each pass."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.layout import POSE
from ekf_localizer.localization.local_map import LocalMap, Track
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED, Observations

MOST_TRACKS = 160
SAME_GROUND = 2.0  # m
STRIDE, STRIDE_TIME = 2.0, 0.75  # m plus rad, and s, between two filtered looks on known ground
PLENTY = 10  # steady tracks in sight, which bridge such a stride
REPEATED = 0.9  # of the later half of a drive


class Followed(NamedTuple):
    poses: Floats
    covariances: Floats
    """(looks, 3, 3), against the start."""
    is_skipped: Booleans
    """For each look, whether odometry alone placed it."""
    assumed: Belief
    """What was known before the drive."""
    belief: Belief
    """At the end."""
    tracks: Integers
    """For each sighting, the number of its track if that became steady, or `UNMATCHED`."""
    points: Floats
    """Where each sighting lies by the pose of its time; NaN in a skipped look."""


class Follower:
    """Takes the looks after `start`, by stamp. Its frame is the base frame at that time."""

    def __init__(
        self,
        start: float,
        odometer: Odometer,
        parameters: Parameters,
        ignored: set[int],
        ground: Ground,
    ) -> None:
        self._odometer, self._parameters, self._ignored_ids = odometer, parameters, ignored
        self._assumed = Belief(parameters, start, odometer.totals(start))
        self._map = LocalMap(self._assumed, odometer, parameters, MOST_TRACKS)
        self._poses, self._covariances = list[Pose](), list[Floats]()
        self._tracks, self._points = list[Track | None](), list[Floats]()
        self._ground, self._is_skipped = ground, list[bool]()
        self._strides: dict[str, float] = {}
        """By sensor, the stamp since which its looks are skipped."""
        self._note_pose(is_skipped=False)

    @property
    def belief(self) -> Belief:
        return self._map.belief

    def meet(self, look: Observations) -> None:
        """Take in the sensor of a look, if it is new, with its ranges as the survey's only ruler.

        A scan's centres are placed by a guess at the radius, which may be off. The user's detector
        is taken at its word: a line fitted to ranges that are right on the whole would tilt it.
        """
        if look.sensor in self._assumed.sensors:
            return
        self._assumed = self._assumed.with_sensor(look, self._parameters)
        self._map.belief = self.belief.with_sensor(look, self._parameters)
        ruler = ("range_scale",) if look.outlines else ("range_scale", "range_bias")
        for belief in (self._assumed, self.belief):
            belief.state.fix(np.array([belief.state_of(look.sensor, name) for name in ruler]))

    def add(self, look: Observations) -> None:
        """Follow a look of a sensor that has been met.

        On known ground most are skipped, as the map will tell what they show at far less cost.
        """
        is_skipped = self._is_in_stride(look)
        if len(look) and not is_skipped:
            self._filter(look)
        else:
            self._map.carry_to(self.belief.values_of(look.sensor).middle(look))
            self._tracks += [None] * len(look)
            self._points.append(np.full((len(look), 2), np.nan))
        self._note_pose(is_skipped)

    def repeats_itself(self) -> bool:
        """Tell whether the later half keeps to the ground of the earlier, and so closes it."""
        earlier, later = np.array_split(np.array(self._poses)[:, :2], 2)
        return bool(np.mean(cKDTree(earlier).query(later)[0] < SAME_GROUND) > REPEATED)

    def finish(self) -> Followed:
        poses, covariances = np.array(self._poses), np.array(self._covariances)
        poses[:, 2] = np.unwrap(poses[:, 2])
        numbers = [each.number if each and each.is_steady else UNMATCHED for each in self._tracks]
        points = np.concatenate(self._points)
        path = poses, covariances, np.array(self._is_skipped)
        return Followed(*path, self._assumed, self.belief, np.array(numbers), points)

    def _is_in_stride(self, look: Observations) -> bool:
        since = self._strides.get(look.sensor, -math.inf)
        is_soon = len(look) >= PLENTY and look.stamp - since < STRIDE_TIME
        return is_soon and motion_between(self._odometer, since, look.stamp) < STRIDE

    def _filter(self, look: Observations) -> None:
        is_ignored = np.array([id_ in self._ignored_ids for id_ in look.ids.tolist()])
        view, tracks = self._map.add(look, is_ignored)
        self._tracks += tracks
        self._points.append(view.points(self.belief))
        steady = sum(track.is_steady for track in tracks if track)
        is_routine = self._ground.visit(self.belief.pose) and steady >= PLENTY
        self._strides[look.sensor] = look.stamp if is_routine else -math.inf

    def _note_pose(self, is_skipped: bool) -> None:
        self._poses.append(self.belief.pose)
        self._is_skipped.append(is_skipped)
        self._covariances.append(self.belief.state.covariance_of(POSE).copy())


def motion_between(odometer: Odometer, earlier: float, later: float) -> float:
    """Return the metres driven plus the radians turned."""
    ahead, left, turn = odometer.travel(earlier, later).motion
    return math.hypot(ahead, left) + abs(turn)


class Ground:
    """Where the vehicle has driven, in all legs: squares of floor, each in four directions."""

    def __init__(self) -> None:
        self._start = self._pose = Pose()
        self._driven = 0.0
        self._first_visits: dict[tuple[float, float, float], float] = {}

    def visit(self, base_in_leg: Pose) -> bool:
        """Tell whether an earlier pass has been here."""
        x, y, yaw = pose = self._start.compose(base_in_leg)
        self._driven, self._pose = self._driven + math.dist(pose[:2], self._pose[:2]), pose
        square = x // SAME_GROUND, y // SAME_GROUND, yaw // (math.pi / 2)
        return self._driven - self._first_visits.setdefault(square, self._driven) > 2 * SAME_GROUND

    def begin_leg(self, start_in_last_leg: Pose) -> None:
        self._start = self._start.compose(start_in_last_leg)
