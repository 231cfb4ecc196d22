"""Follow each landmark from scan to scan, which gives a first path and a track for each pass."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.readings import NO_ID, UNMATCHED
from ekf_localizer.survey.calibration import Assumptions, sensor_columns
from ekf_localizer.survey.drive import Drive
from ekf_localizer.survey.matching import Glimpse, match_by_place
from ekf_localizer.survey.moments import Moment, moment_of, step_between
from ekf_localizer.survey.sighting_model import Fit, fit_sightings
from ekf_localizer.survey.window import Window

STEADY_SIGHTINGS, STEADY_TIME = 3, 0.3  # s; only then may a track steer the pose
PATIENCE = 1.5  # s for which a track that is not yet steady may go unseen
REMEMBERED = 30  # steady tracks that stay in the window though they are out of sight
MOST_TRACKS = 160
RADIUS_DOUBT = 0.3  # of the radius that one scan suggests
NEAREST = 0.01  # m


@dataclass
class _Track:
    number: int
    id: int
    first_seen: float
    last_seen: float
    sightings: int = 1

    @property
    def is_steady(self) -> bool:
        lasted = self.last_seen - self.first_seen >= STEADY_TIME
        return self.id != NO_ID or (lasted and self.sightings >= STEADY_SIGHTINGS)


class Followed(NamedTuple):
    poses: Floats
    covariances: Floats
    """(looks, 3, 3), against the start."""
    values: Floats
    tracks: Integers
    """For each sighting, the number of its track if that became steady, or `UNMATCHED`."""
    points: Floats
    """Where each sighting lies by the pose of its time."""


def follow(drive: Drive, assumptions: Assumptions, ignored_ids: set[int]) -> Followed:
    return _Follower(drive, assumptions, ignored_ids).run()


class _Follower:
    def __init__(self, drive: Drive, assumptions: Assumptions, ignored_ids: set[int]) -> None:
        self._drive, self._assumptions = drive, assumptions
        self._wanted = ~np.isin(drive.sightings.ids, list(ignored_ids))
        self._window = Window(assumptions)
        self._tracks: list[_Track] = []
        """In the window's order."""
        self._all_tracks: list[_Track] = []
        self._last_matches = np.zeros(len(drive.sensor_names), np.int64)

    def run(self) -> Followed:
        drive, window, assumptions = self._drive, self._window, self._assumptions
        poses, covariances, numbers, points = [], [], [], []
        before = moment_of(drive, 0, window.values, assumptions)
        for look in range(len(drive.looks)):
            moment = moment_of(drive, look, window.values, assumptions)
            step = step_between(before, moment, window.values, assumptions.wheelbase)
            window.move(step, assumptions.calibration.odometry_levels)
            if len(moment.measured):
                glimpse = self._glimpse(look, moment)
                numbers.append(self._take(glimpse))
                points.append(glimpse.points(window.pose))
            poses.append(window.pose)
            covariances.append(window.pose_covariance)
            before = moment
        tracks = np.concatenate(numbers)
        steady = np.array([track.is_steady for track in self._all_tracks] + [False])
        tracks[~steady[tracks]] = UNMATCHED
        path = np.array(poses), np.array(covariances)
        return Followed(*path, window.values.copy(), tracks, np.concatenate(points))

    def _glimpse(self, look: int, moment: Moment) -> Glimpse:
        drive = self._drive
        rows, sensor, sightings = drive.rows(look), drive.sensors[look], drive.sightings
        bias = self._window.values[sensor_columns(sensor)[0]]
        levels = self._assumptions.calibration.sensor_levels[sensor]
        variances = levels @ sightings.variances[rows] + sightings.lasting[rows]
        variances[:, 0] += np.nan_to_num(RADIUS_DOUBT * sightings.radii[rows]) ** 2
        measured = np.maximum(moment.measured - (bias, 0), (NEAREST, -np.inf))
        return Glimpse(look, moment, drive.mounts[look], measured, variances, sightings.ids[rows])

    def _take(self, glimpse: Glimpse) -> Integers:
        """Match, fuse and start tracks. Return the number of each sighting's track."""
        slots, is_new = self._match(glimpse)
        numbers = np.full(len(slots), UNMATCHED)
        for row in np.flatnonzero(slots != UNMATCHED):
            track = self._tracks[slots[row]]
            track.last_seen, track.sightings = glimpse.moment.time, track.sightings + 1
            numbers[row] = track.number
        strays = self._fuse(glimpse, slots)
        self._forget(glimpse.moment.time, strays)
        newcomers = np.flatnonzero(is_new & self._wanted[self._drive.rows(glimpse.look)])
        room = MOST_TRACKS - len(self._tracks)
        newcomers = newcomers[glimpse.measured[newcomers, 0].argsort()[:room]]
        if len(newcomers):
            numbers[newcomers] = self._start(glimpse, newcomers)
        return numbers

    def _match(self, glimpse: Glimpse) -> tuple[Integers, Booleans]:
        """Return each sighting's slot in the window, and whether it is clearly something new."""
        slot_of_id = {track.id: slot for slot, track in enumerate(self._tracks)}
        slot_of_id[NO_ID] = UNMATCHED
        slots = np.array([slot_of_id.get(id_, UNMATCHED) for id_ in glimpse.ids.tolist()])
        nameless = glimpse.ids == NO_ID
        is_new = slots == UNMATCHED
        if self._tracks and nameless.any():
            sensor = self._drive.sensors[glimpse.look]
            matches, is_clear = match_by_place(glimpse, self._window, self._last_matches[sensor])
            self._last_matches[sensor] = np.count_nonzero(matches != UNMATCHED)
            slots, is_new = np.where(nameless, matches, slots), np.where(nameless, is_clear, is_new)
        return slots, is_new

    def _fuse(self, glimpse: Glimpse, slots: Integers) -> Integers:
        """Correct the window by the steady tracks. Return those whose id showed elsewhere."""
        steady = np.array([track.is_steady for track in self._tracks] + [False])
        rows = np.flatnonzero(steady[slots])
        if not len(rows):
            return rows
        fit = self._fit(glimpse, rows, self._window.positions[slots[rows]])
        columns = sensor_columns(self._drive.sensors[glimpse.look])
        rejected = rows[self._window.correct(fit, slots[rows], columns, glimpse.variances[rows])]
        strays: Integers = slots[rejected[glimpse.ids[rejected] != NO_ID]]
        return strays

    def _forget(self, now: float, strays: Integers) -> None:
        ages = np.array([now - track.last_seen for track in self._tracks])
        steady = np.array([track.is_steady for track in self._tracks], bool)
        kept = ages < PATIENCE
        out_of_sight = np.flatnonzero(steady & ~kept)
        kept[out_of_sight[ages[out_of_sight].argsort()[:REMEMBERED]]] = True
        kept[strays] = False
        if not kept.all():
            self._window.keep(kept)
            self._tracks = list(compress(self._tracks, kept))

    def _start(self, glimpse: Glimpse, rows: Integers) -> Integers:
        positions = glimpse.points(self._window.pose)[rows]
        columns = sensor_columns(self._drive.sensors[glimpse.look])
        fit = self._fit(glimpse, rows, positions)
        self._window.add(positions, fit, columns, glimpse.variances[rows])
        numbers, now = len(self._all_tracks) + np.arange(len(rows)), glimpse.moment.time
        ids = glimpse.ids[rows].tolist()
        tracks = [_Track(n, id_, now, now) for n, id_ in zip(numbers.tolist(), ids, strict=True)]
        self._tracks += tracks
        self._all_tracks += tracks
        return numbers

    def _fit(self, glimpse: Glimpse, rows: Integers, positions: Floats) -> Fit:
        drive, look = self._drive, glimpse.look
        offsets = drive.sightings.sweep_offsets[drive.rows(look)][rows]
        pose, velocity = self._window.pose, glimpse.moment.velocity
        return fit_sightings(
            glimpse.measured[rows], pose, glimpse.mount, velocity, offsets, positions
        )
