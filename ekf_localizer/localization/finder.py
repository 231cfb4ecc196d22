"""Gathers a constellation from the scans, over the motion if need be, for the search."""

from __future__ import annotations

import math

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.local_map import STEADY_SIGHTINGS, LocalMap, Track
from ekf_localizer.localization.view import View
from ekf_localizer.measurements.constellation import Constellation
from ekf_localizer.measurements.posts import named_landmarks
from ekf_localizer.measurements.visibility import Visibility
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Observations
from ekf_localizer.search.search import MOST_POINTS, Gathered, Search

ENOUGH_POINTS = 14  # Earlier ones only fill the constellation up to this.
SPLIT = 0.15  # m between two detections of one thing in the same scan
MOST_DOUBT = 2.5  # m; the linear model of the errors holds no further.
OLDEST = 60.0  # s
DRIFTS = 4  # The largest errors that the earlier points share; the rest counts as their noise.


class Finder:
    """Give it every scan; it answers with the pose of the base once just one fits."""

    def __init__(
        self, known: LandmarkMap, belief: Belief, odometer: Odometer, parameters: Parameters
    ) -> None:
        self.search = Search(known)
        self._map = known
        self._local_map = LocalMap(belief, odometer, parameters, 2 * MOST_POINTS)
        self._last_sightings: dict[int, tuple[Constellation, int, float]] = {}
        """By track, the constellation that last had it, its row there, and the yaw then."""

    def add(
        self,
        observations: Observations,
        visibility: Visibility | None,
        needed: float,
        prior: Gaussian | None = None,
    ) -> Gaussian | None:
        """Do one scan's share of the work. With no `visibility`, the map may lack what is seen."""
        view, tracks = self._local_map.add(observations)
        seen, base = self._placed(view), self._local_map.belief.pose
        self._last_sightings |= {
            track.number: (seen, row, base.yaw) for row, track in enumerate(tracks) if track
        }
        followed = self._local_map.tracks
        self._last_sightings = {each.number: self._last_sightings[each.number] for each in followed}
        rows = _best(seen, tracks)
        earlier, remembered = self._remembered(tracks, ENOUGH_POINTS - len(rows))
        # The newest points are given as they were seen, which nothing that moves can distort.
        constellation = Constellation._make(
            map(np.concatenate, zip(seen.take(rows), *earlier, strict=True))
        )
        chosen = [*(tracks[row] for row in rows), *remembered]
        numbers = np.array([track.number if track else -1 for track in chosen], np.int64)
        is_steady = np.array([bool(track and track.is_steady) for track in chosen], bool)
        gathered = Gathered(constellation, len(rows), numbers, is_steady, base, observations.stamp)
        return self.search.add(gathered, visibility, needed, prior)

    def _placed(self, view: View) -> Constellation:
        """Take only the noise that the scan shows: the search allows for the rest."""
        seen, belief = view.ranged, self._local_map.belief
        variances = seen.outlines.noise**2 if seen.outlines else np.zeros((len(seen), 2))
        sweep = belief.state_of(seen.sensor, "sweep_error")
        stds = 0.0, 0.0, math.sqrt(belief.state.covariance.item(sweep, sweep))
        named = named_landmarks(seen, self._map)
        placed = Constellation.of(seen, variances, named, stds, view.velocity)
        drift = np.concatenate([np.zeros((len(seen), 2, DRIFTS)), placed.drift[:, :, 2:]], axis=2)
        return placed._replace(drift=drift)

    def _remembered(
        self, in_sight: list[Track | None], count: int
    ) -> tuple[list[Constellation], list[Track]]:
        """Return up to `count` of the things out of sight, one by one, and their tracks."""
        local_map, base = self._local_map, self._local_map.belief.pose
        since = local_map.belief.time - OLDEST
        numbers = {track.number for track in in_sight if track}
        tracks = [t for t in local_map.tracks if t.number not in numbers and t.last_seen > since]
        if count <= 0 or not tracks:
            return [], []
        doubts = local_map.around_base(tracks)[1].diagonal().reshape(-1, 2).sum(axis=1)
        tracks = [
            track for track, doubt in zip(tracks, doubts, strict=True) if doubt < MOST_DOUBT**2
        ]
        tracks.sort(key=lambda track: (-min(track.sightings, STEADY_SIGHTINGS), -track.last_seen))
        if not (tracks := tracks[:count]):
            return [], []
        points, covariance = local_map.around_base(tracks)
        drifts, noises = _shared_and_own(covariance)
        parts = []
        for track, point, drift, noise in zip(tracks, points, drifts, noises, strict=True):
            then, row, yaw = self._last_sightings[track.number]
            part = then.take(np.array([row]))
            sights = Pose(yaw=yaw - base.yaw).transform(part.sights)
            parts.append(
                part._replace(
                    points=point[None], drift=drift[None], noise=noise[None], sights=sights
                )
            )
        return parts, tracks


def _best(seen: Constellation, tracks: list[Track | None]) -> Integers:
    """Return the rows of the steadiest things in a scan, of equals the nearest, and each once."""
    gaps = np.linalg.norm(seen.points[:, None] - seen.points, axis=2)
    is_split = np.tril(gaps < SPLIT, -1).any(axis=1) & (seen.named < 0)
    steadiness = [min(track.sightings, STEADY_SIGHTINGS) if track else 1 for track in tracks]
    order = np.lexsort((seen.ranges, np.negative(steadiness)))
    rows: Integers = order[~is_split[order]][:MOST_POINTS]
    return rows


def _shared_and_own(covariance: Floats) -> tuple[Floats, Floats]:
    """Split the joint covariance of some points into their `drift` and their `noise`."""
    variances, directions = np.linalg.eigh(covariance)
    components = (directions * np.sqrt(variances.clip(0)))[:, ::-1].reshape(-1, 2, len(covariance))
    largest, rest = components[:, :, :DRIFTS], components[:, :, DRIFTS:]
    drift = np.zeros((len(components), 2, DRIFTS + 1))
    drift[:, :, : largest.shape[2]] = largest
    return drift, rest @ rest.swapaxes(1, 2)
