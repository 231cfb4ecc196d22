"""Follow each landmark from scan to scan, which gives a first path and a track for each pass."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.layout import POSE
from ekf_localizer.localization.local_map import LocalMap, Track
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import UNMATCHED, Observations

MOST_TRACKS = 160
SAME_GROUND = 2.0  # m
REPEATED = 0.9  # of the later half of a drive


class Followed(NamedTuple):
    poses: Floats
    covariances: Floats
    """(looks, 3, 3), against the start."""
    assumed: Belief
    """What was known before the drive."""
    belief: Belief
    """At the end."""
    tracks: Integers
    """For each sighting, the number of its track if that became steady, or `UNMATCHED`."""
    points: Floats
    """Where each sighting lies by the pose of its time."""


class Follower:
    """Takes the looks after `start`, by stamp. Its frame is the base frame at that time."""

    def __init__(
        self,
        start: float,
        odometer: Odometer,
        parameters: Parameters,
        ignored: set[int],
    ) -> None:
        self._parameters, self._ignored_ids = parameters, ignored
        self._assumed = Belief(parameters, start, odometer.totals(start))
        self._map = LocalMap(self._assumed, odometer, parameters, MOST_TRACKS)
        self._poses, self._covariances = list[Pose](), list[Floats]()
        self._tracks, self._points = list[Track | None](), list[Floats]()
        self._note_pose()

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

    def add(self, look: Observations) -> int:
        """Follow a look of a sensor that has been met. Return how many steady tracks it shows."""
        tracks: list[Track | None] = []
        if len(look):
            is_ignored = np.array([id_ in self._ignored_ids for id_ in look.ids.tolist()])
            view, tracks = self._map.add(look, is_ignored)
            self._tracks += tracks
            self._points.append(view.points(self.belief))
        else:
            self._map.carry_to(self.belief.values_of(look.sensor).middle(look))
        self._note_pose()
        return sum(track.is_steady for track in tracks if track)

    def repeats_itself(self) -> bool:
        """Tell whether the later half keeps to the ground of the earlier, and so closes it."""
        earlier, later = np.array_split(np.array(self._poses)[:, :2], 2)
        return bool(np.mean(cKDTree(earlier).query(later)[0] < SAME_GROUND) > REPEATED)

    def finish(self) -> Followed:
        poses, covariances = np.array(self._poses), np.array(self._covariances)
        poses[:, 2] = np.unwrap(poses[:, 2])
        numbers = [each.number if each and each.is_steady else UNMATCHED for each in self._tracks]
        points = np.concatenate(self._points)
        return Followed(poses, covariances, self._assumed, self.belief, np.array(numbers), points)

    def _note_pose(self) -> None:
        self._poses.append(self.belief.pose)
        self._covariances.append(self.belief.state.covariance_of(POSE).copy())


class Ground:
    """How often the vehicle has driven over each square of floor, in each of four directions."""

    def __init__(self) -> None:
        self._start = self._pose = Pose()
        self._driven = 0.0
        self._visits: dict[tuple[float, float, float], tuple[int, float]] = {}

    def visit(self, base_in_leg: Pose) -> int:
        """Return the number of the pass that this pose is part of, from 1."""
        x, y, yaw = pose = self._start.compose(base_in_leg)
        self._driven, self._pose = self._driven + math.dist(pose[:2], self._pose[:2]), pose
        square = x // SAME_GROUND, y // SAME_GROUND, yaw // (math.pi / 2)
        passes, driven_then = self._visits.get(square, (0, -math.inf))
        passes += self._driven - driven_then > 2 * SAME_GROUND
        self._visits[square] = passes, self._driven
        return passes

    def begin_leg(self) -> None:
        self._start = self._pose
