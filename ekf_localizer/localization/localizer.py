"""The localizer: readings in, estimates out. It has no clock, thread or I/O."""

from __future__ import annotations

import math
from collections import Counter, deque

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.detection.detector import Detector
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose, wrap
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization import calibration
from ekf_localizer.localization.layout import GYRO, ODOMETRY
from ekf_localizer.localization.movement import is_gyro_faulty, twist
from ekf_localizer.localization.results import (
    UNKNOWN_ID,
    Estimate,
    Learnt,
    ScanResult,
    State,
    Statistics,
)
from ekf_localizer.localization.sensor import LONGEST_SWEEP
from ekf_localizer.localization.supervisor import Supervisor
from ekf_localizer.localization.timeline import WINDOW, Timeline
from ekf_localizer.localization.wall_correction import WallMap
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import NO_ID, UNMATCHED, Gyro, Observations, Odometry, Reading, Scan

TIGHTEST_GUESS = np.array([0.15, 0.15, 0.07])  # m, m, rad: nobody places a vehicle better by hand.
LOOSEST_GUESS = np.array([100.0, 100.0, math.pi])
LEAST_INDEPENDENCE = 1e-3  # The least eigenvalue of usable correlations.
MEMORY = 0.98  # The share of the match statistics that outlasts a scan.
MAP_EVIDENCE = 4.0  # degrees of freedom
KEPT_RESULTS = 256  # The newest, for a caller that seldom takes them.
NOT_FINITE = "value not finite"
SILENT_GYRO = "The gyro has stopped, so the wheels alone say how the vehicle turns."
FAULTY_GYRO = "The gyro disagrees with the scans. Check its frame in TF, unit and mounting."


class Localizer:
    """Finds and tracks the base frame in a map of landmarks.

    Readings may come late, early, twice or out of order. The same readings in the same order
    always give the same estimates.
    """

    def __init__(self, landmark_map: LandmarkMap, parameters: Parameters = Parameters()) -> None:
        self.landmark_map = landmark_map
        has_walls = any(wall.length for wall in landmark_map.walls)
        self._wall_map = WallMap(landmark_map) if has_walls else None
        self._supervisor: Supervisor | None = None
        self._parameters = parameters
        self._given: tuple[Pose, Floats] | None = None
        self._detectors: dict[str, Detector] = {}
        self._last_scans: dict[str, Scan] = {}
        self._results: deque[ScanResult] = deque(maxlen=KEPT_RESULTS)
        self._dropped: Counter[str] = Counter()
        self._recent = (0.0, 0.0, 0.0)
        """Fading sums of observations, matches and NIS."""
        if parameters.set_initial_pose:
            start = parameters.initial_pose
            self.set_pose(Pose(start.x, start.y, start.yaw))

    def add(self, reading: Reading) -> Estimate | None:
        """Take a reading of any kind. Only odometry gives an estimate."""
        if isinstance(reading, Odometry):
            return self.add_odometry(reading)
        if isinstance(reading, Scan):
            self.add_scan(reading)
        elif isinstance(reading, Observations):
            self.add_observations(reading)
        else:
            self.add_gyro(reading)
        return None

    def add_odometry(self, odometry: Odometry, with_velocity: bool = False) -> Estimate | None:
        """Return the estimate at this stamp; None with no pose, or after a newer reading."""
        if not math.isfinite(sum(odometry)):
            self._dropped[NOT_FINITE] += 1
            return None
        if self._supervisor is None:
            self._supervisor = Supervisor(
                Timeline(self.landmark_map, self._wall_map, self._parameters, odometry)
            )
            if self._given:
                self._supervisor.guess(*self._given)
        elif not self._supervisor.timeline.add_odometry(odometry):
            return None
        self._apply_scans(self._supervisor)
        timeline = self._supervisor.timeline
        estimate = Estimate(odometry.stamp, *self._supervisor.estimate())
        if estimate.state is not State.LOST and not timeline.matching:
            return None
        if not with_velocity:
            return estimate
        wheelbase = self._parameters.wheelbase
        velocity, variances = twist(timeline.belief, timeline.odometer, timeline.now, wheelbase)
        return estimate._replace(velocity=velocity, velocity_variances=variances)

    def add_gyro(self, gyro: Gyro) -> None:
        if not math.isfinite(sum(gyro)):
            self._dropped[NOT_FINITE] += 1
        elif self._supervisor:
            self._supervisor.timeline.add_gyro(gyro)

    def add_scan(self, scan: Scan) -> None:
        if self._is_echo(scan):
            self._dropped["further echo"] += 1
            return
        if scan.sensor not in self._detectors:
            self._detectors[scan.sensor] = Detector(self.landmark_map)
        self.add_observations(self._detectors[scan.sensor].detect(scan))

    def add_observations(self, observations: Observations) -> None:
        if not math.isfinite(observations.stamp + sum(observations.mount)):
            self._dropped[NOT_FINITE] += 1
            return
        if observations.outlines is None:
            observations = self._usable(observations)
        if self._supervisor:
            self._supervisor.timeline.add_observations(observations)
            self._apply_scans(self._supervisor)

    def take_results(self) -> list[ScanResult]:
        """Return the scans applied since the last call. A scan may wait for its odometry."""
        results = list(self._results)
        self._results.clear()
        return results

    def set_pose(self, pose: Pose, covariance: Floats | None = None) -> None:
        """Say where the vehicle is at the newest odometry. Landmarks have yet to confirm it."""
        if not all(map(math.isfinite, pose)):
            raise InputError(f"The initial pose {tuple(pose)} is not finite. Give x, y and yaw.")
        self._given = Pose(pose.x, pose.y, wrap(pose.yaw)), _sensible(covariance)
        if self._supervisor:
            self._supervisor.guess(*self._given)

    def forget_pose(self) -> None:
        """Search the whole map. The calibration is kept."""
        self._given = None
        if self._supervisor:
            self._supervisor.forget()

    def retune(self, parameters: Parameters) -> None:
        """Take over the parameters that may change while running."""
        self._parameters = parameters
        if self._supervisor:
            self._supervisor.retune(parameters)

    @property
    def parameters(self) -> Parameters:
        return self._parameters

    @property
    def state(self) -> State:
        return self._supervisor.state if self._supervisor else State.WAITING

    @property
    def dropped(self) -> Counter[str]:
        """How many readings were left out, by cause."""
        return self._dropped + (
            self._supervisor.timeline.dropped if self._supervisor else Counter()
        )

    def learnt(self) -> dict[str, Learnt]:
        """Return the calibration and the noise levels, under their parameters' names."""
        if self._supervisor is None:
            return {}
        timeline = self._supervisor.timeline
        belief, has_gyro = timeline.belief, timeline.odometer.gyro
        learnt = calibration.learnt(belief.state, belief.sensors, self._parameters)
        return {name: it for name, it in learnt.items() if has_gyro or not name.startswith(GYRO)}

    def statistics(self) -> Statistics:
        seen, matches, nis = self._recent
        rates = matches / seen if seen else 0.0, nis / (2 * matches) if matches else 0.0
        notes = [note for detector in self._detectors.values() for note in detector.notes]
        if self._supervisor is None:
            return Statistics(*rates, {}, [], notes)
        faults, timeline = self._supervisor.map_faults, self._supervisor.timeline
        belief, gyro = timeline.belief, timeline.odometer.gyro
        is_faulty = timeline.gyro_watch.is_reversed or is_gyro_faulty(belief.state)
        gyro_fault = FAULTY_GYRO if is_faulty else ""
        return Statistics(
            *rates,
            faults.moved(),
            faults.missing(),
            self._supervisor.notes + notes,
            math.sqrt(belief.map_error.variance) * (belief.map_error.evidence > MAP_EVIDENCE),
            belief.state.covariance_of(ODOMETRY),
            {frame: sensor.last for frame, sensor in belief.sensors.items()},
            SILENT_GYRO if gyro and timeline.now > gyro.newest() + WINDOW else gyro_fault,
        )

    def _apply_scans(self, supervisor: Supervisor) -> None:
        while result := supervisor.timeline.advance():
            placed = supervisor.timeline.matching
            self._results.append(result if placed else result._replace(points=None))
            count = len(result.landmarks) - result.landmarks.tolist().count(UNMATCHED)
            seen, matches, nis = self._recent
            seen, matches = MEMORY * seen + len(result.landmarks), MEMORY * matches + count
            self._recent = seen, matches, MEMORY * nis + result.nis
            supervisor.review(result)

    def _is_echo(self, scan: Scan) -> bool:
        """Tell whether a scan holds only the further echoes of beams that another one has."""
        for other in self._last_scans.values():
            apart = abs(scan.stamp - other.stamp)
            is_twin = apart == 0 if other.sensor == scan.sensor else apart < LONGEST_SWEEP
            if is_twin and _beams(scan) == _beams(other) and 2 * _returns(scan) < _returns(other):
                return True
        self._last_scans[scan.sensor] = scan
        return False

    def _usable(self, seen: Observations) -> Observations:
        """Leave out sightings that are no numbers, or whose landmark is unknown or has moved."""
        distrusted = self._supervisor.map_faults.distrusted_until if self._supervisor else {}
        ranges, bearings = np.asarray(seen.ranges, float), np.asarray(seen.bearings, float)
        kept, seen = [], seen.revised(seen.mount, ranges, bearings)
        for id_, *place in zip(seen.ids.tolist(), ranges.tolist(), bearings.tolist(), strict=True):
            cause = "moved landmark" if seen.stamp < distrusted.get(id_, -math.inf) else ""
            if id_ != NO_ID and id_ not in self.landmark_map.index_of_id:
                cause = UNKNOWN_ID
            if not math.isfinite(sum(place)):
                cause = NOT_FINITE
            if cause:
                self._dropped[cause] += 1
            kept.append(not cause)
        return seen.only(kept)


def _beams(scan: Scan) -> tuple[Pose, float, float]:
    return scan.mount, scan.angle_min, scan.angle_increment


def _returns(scan: Scan) -> int:
    return int(np.count_nonzero(np.isfinite(scan.ranges)))


def _sensible(covariance: Floats | None) -> Floats:
    """Return a positive definite covariance within the bounds of a guess, whatever was given."""
    if covariance is None or not np.isfinite(covariance).all():
        covariance = np.zeros((3, 3))
    stds = np.sqrt(covariance.diagonal().clip(TIGHTEST_GUESS**2, LOOSEST_GUESS**2))
    scales = np.outer(stds, stds)
    correlations = (covariance / 2 + covariance.T / 2).clip(-scales, scales) / scales
    np.fill_diagonal(correlations, 1.0)
    usable = np.linalg.eigvalsh(correlations)[0] > LEAST_INDEPENDENCE
    sensible: Floats = scales * (correlations if usable else np.eye(3))
    return sensible
