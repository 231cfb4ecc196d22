"""The filter with no map: it follows what it sees, with the last few dozen things in its state.

That carries landmarks along for the search, where one scan shows too few, and gives the survey its
first path. A scan costs the same on a site of any size.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers, as_complex, as_pairs
from ekf_localizer.filtering.kalman import FIXED
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.correction import Matched, correct, forget, measurement_model, see
from ekf_localizer.localization.layout import POSE, Distortion, Misplacement
from ekf_localizer.localization.prediction import predict
from ekf_localizer.localization.view import (
    View,
    insist_on,
    look,
    match,
    note_outcome,
    sighting_variances,
)
from ekf_localizer.measurements.joint import GATE
from ekf_localizer.measurements.posts import named_landmarks
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import NO_ID, UNMATCHED, Observations

STEADY_SIGHTINGS, STEADY_TIME = 3, 0.3  # s; only then may a track steer the pose
PATIENCE = 1.5  # s for which any track may go unseen
REMEMBERED = 30  # steady or reflective tracks that stay though they are out of sight


@dataclass
class Track:
    """One thing, for as long as it is followed."""

    number: int
    id: int
    origin: Floats
    """Where it was first seen; its `Misplacement` is from there."""
    first_seen: float
    last_seen: float
    sightings: int = 1
    is_reflective: bool = False

    @cached_property
    def block(self) -> Misplacement:
        return Misplacement(self.number)

    @property
    def is_steady(self) -> bool:
        lasted = self.last_seen - self.first_seen >= STEADY_TIME
        return self.id != NO_ID or (lasted and self.sightings >= STEADY_SIGHTINGS)


class LocalMap:
    """Its frame is the base frame at the belief that it starts from."""

    def __init__(
        self, belief: Belief, odometer: Odometer, parameters: Parameters, most_tracks: int
    ) -> None:
        self.belief = belief.copy()
        self.belief.place(Pose(), np.eye(3) * FIXED.std**2)
        self.tracks: list[Track] = []
        self._odometer, self._parameters, self._most_tracks = odometer, parameters, most_tracks
        self._numbers = count()

    def add(
        self, observations: Observations, is_ignored: Booleans | bool = False
    ) -> tuple[View, list[Track | None]]:
        """Match, fuse and start tracks, but none for the ignored. Return each observation's."""
        before = self.belief.with_sensor(observations, self._parameters)
        belief = self.belief = before.copy()
        view = look(belief, observations, self._odometer, self._parameters.wheelbase)
        tracks: list[Track | None] = [None] * len(observations)
        if len(observations) and not belief.sensors[observations.sensor].is_frozen:
            slots, is_new = self._match(view)
            tracks = [None if slot == UNMATCHED else self.tracks[slot] for slot in slots.tolist()]
            self._forget(self._fuse(view, tracks))
            newcomers = np.flatnonzero(is_new > is_ignored)
            newcomers = newcomers[observations.ranges[newcomers].argsort()]
            newcomers = newcomers[: self._most_tracks - len(self.tracks)]
            for row, track in zip(newcomers, self._start(view, newcomers), strict=True):
                tracks[row] = track
            belief.follow_clock(before, self._odometer)
        return view, tracks

    def carry_to(self, time: float) -> None:
        predict(self.belief, self._odometer, time, self._parameters.wheelbase)

    def around_base(self, tracks: list[Track]) -> tuple[Floats, Floats]:
        """Return where some tracks lie in the base frame, and the joint covariance of all that."""
        state, base = self.belief.state, self.belief.pose
        states = state.indices([POSE, *(track.block for track in tracks)])
        points, unturn = base.inverse().transform(self._places(tracks)), np.exp(-1j * base.yaw)
        by_state = np.zeros((len(tracks), len(states)), complex)
        by_state[:, :2], by_state[:, 2] = (-unturn, -1j * unturn), -1j * as_complex(points)
        by_state[:, 3:] = np.kron(np.eye(len(tracks)), (unturn, 1j * unturn))
        jacobian = as_pairs(by_state).swapaxes(1, 2).reshape(-1, len(states))
        return points, jacobian @ state.covariance[states[:, None], states] @ jacobian.T

    def _places(self, tracks: list[Track]) -> Floats:
        state = self.belief.state
        moves = state.mean[state.indices([track.block for track in tracks])]
        return np.reshape([track.origin for track in tracks], (-1, 2)) + moves.reshape(-1, 2)

    def _match(self, view: View) -> tuple[Integers, Booleans]:
        """Return each observation's place in `tracks`, and whether it is clearly something new."""
        seen = view.observations
        if not self.tracks:
            return np.full(len(seen), UNMATCHED), np.ones(len(seen), bool)
        places = self._places(self.tracks)
        covariance, variances = self._relative_doubt(places)
        ids = [NO_ID - 1 if track.id == NO_ID else track.id for track in self.tracks]
        known = point_map(places, variances, ids)
        slots, coarseness = match(self.belief, view, known, covariance)
        slots, is_nameless = insist_on(named_landmarks(seen, known), slots), seen.ids == NO_ID
        slots[~is_nameless & (known.ids[slots] != seen.ids)] = UNMATCHED
        note_outcome(self.belief, seen.sensor, slots, coarseness)
        # A second track on one landmark would make every later match ambiguous.
        gaps, nearest = known.tree.query(view.points(self.belief))
        along, across = sighting_variances(self.belief, view).T
        is_clear = gaps**2 > GATE * np.maximum(along, across * seen.ranges**2)
        return slots, (slots == UNMATCHED) & (is_clear | np.isin(nearest, slots) | ~is_nameless)

    def _relative_doubt(self, positions: Floats) -> tuple[Floats, Floats]:
        """Split the doubt in where the tracks lie from here into the pose's and each one's own.

        Return a (3, 3) covariance, and for each track a variance in any direction.
        """
        state = self.belief.state
        states = state.indices([track.block for track in self.tracks])
        rows = state.covariance[states]
        places, cross = rows[:, states], rows[:, state.spans[POSE]]
        explained = cross.T @ np.linalg.solve(places, cross)
        levers = 1j * as_complex(positions - self.belief.pose[:2])
        arms = np.column_stack([np.tile(np.eye(2), (len(levers), 1)), as_pairs(levers).ravel()])
        own = places.diagonal() + (arms * (arms @ explained - 2 * cross)).sum(axis=1)
        return state.covariance_of(POSE) - explained, own.reshape(-1, 2).mean(axis=1).clip(0)

    def _fuse(self, view: View, tracks: list[Track | None]) -> list[Track]:
        """Correct the belief by the steady tracks. Return those whose id showed elsewhere."""
        rows, steady = [], []
        for row, track in enumerate(tracks):
            if track:
                track.last_seen, track.sightings = self.belief.time, track.sightings + 1
            if track and track.is_steady:
                rows.append(row)
                steady.append(track)
        if not steady:
            return []
        rejected, _ = correct(self.belief, view, _matched(np.array(rows), steady))
        return [steady[index] for index in rejected if steady[index].id != NO_ID]

    def _forget(self, strays: list[Track]) -> None:
        unseen = [track for track in self.tracks if self.belief.time - track.last_seen > PATIENCE]
        lasting = [track for track in unseen if track.is_steady or track.is_reflective]
        lasting.sort(key=lambda track: -track.last_seen)
        idle = {track.number for track in (*unseen, *strays)}
        gone = idle - {track.number for track in lasting[:REMEMBERED]}
        self.tracks = [track for track in self.tracks if track.number not in gone]
        stale = [
            block
            for block in self.belief.in_view
            if block.landmark in (idle if isinstance(block, Distortion) else gone)
        ]
        forget(self.belief, stale)

    def _start(self, view: View, rows: Integers) -> list[Track]:
        """Take in new things where they were seen, with all the errors of that sighting."""
        if not len(rows):
            return []
        belief, seen, now = self.belief, view.observations, self.belief.time
        places = zip(rows.tolist(), view.points(belief)[rows], strict=True)
        tracks = [Track(next(self._numbers), seen.ids.item(n), at, now, now) for n, at in places]
        for row, track in zip(rows, tracks, strict=True):
            track.is_reflective = bool(seen.outlines and seen.outlines.reflective[row])
        blocks, size = [track.block for track in tracks], len(belief.state)
        trial = belief.copy()
        trial.state.grow(blocks, np.eye(2 * len(blocks)))
        jacobian = measurement_model(trial, view, _matched(rows, tracks))[1]
        by_sighting = np.linalg.inv(jacobian[:, size:])
        noise = by_sighting * sighting_variances(belief, view)[rows].ravel() @ by_sighting.T
        belief.state.grow(blocks, noise, jacobian=-by_sighting @ jacobian[:, :size])
        see(belief, blocks)
        self.tracks += tracks
        return tracks


def point_map(places: Floats, variances: Floats, ids: list[int] | None = None) -> LandmarkMap:
    """Return uncertain points as a map."""
    rows = zip(ids or [0] * len(places), places.tolist(), np.sqrt(variances).tolist(), strict=True)
    return LandmarkMap(Landmark(id_, x, y, std=std) for id_, (x, y), std in rows)


def _matched(rows: Integers, tracks: list[Track]) -> Matched:
    origins = np.array([track.origin for track in tracks])
    return Matched(rows, [track.block for track in tracks], origins, np.full(len(rows), np.nan))
