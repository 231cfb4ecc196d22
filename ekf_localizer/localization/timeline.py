"""Readings in the order of their times, whatever the order of their arrival. Compiled."""

import math
from collections import Counter

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization import calibration
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.clocks import odometry_lag
from ekf_localizer.localization.forecast import Forecast
from ekf_localizer.localization.fusion import fuse
from ekf_localizer.localization.movement import gyro_latency
from ekf_localizer.localization.prediction import LONGEST_STEP, predict
from ekf_localizer.localization.results import REPEATED_SCAN, Age, ScanResult
from ekf_localizer.localization.sensor import LARGEST_LATENCY, LONGEST_SWEEP
from ekf_localizer.localization.wall_correction import WallMap
from ekf_localizer.motion.gyro import Watch
from ekf_localizer.motion.odometer import LONGEST_PERIOD, Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Gyro, Observations, Odometry

WINDOW = 1.0  # s: how far a stamp may lie behind the newest odometry
HISTORY = WINDOW + LARGEST_LATENCY
SLOWING = 0.002  # s by which a sensor's messages may come later with each one
SAME_TIME = 1e-6  # s
MOST_WAITING = 200  # scans


class _Event:
    def __init__(self, time: float, observations: Observations) -> None:
        self.time, self.observations, self.reported = time, observations, False
        self.after: Belief | None = None


class Timeline:
    """Each scan is fused where it belongs. One that comes late rewinds to the belief before it."""

    def __init__(
        self,
        landmark_map: LandmarkMap,
        wall_map: "WallMap | None",
        parameters: Parameters,
        first: Odometry,
    ) -> None:
        self.landmark_map, self.wall_map = landmark_map, wall_map
        self.parameters = parameters
        self.matching = False
        """While False, the pose is only dead reckoned."""
        self.dropped: Counter[str] = Counter()
        self.odometer = Odometer()
        self.odometer.add(first)
        self.now = first.stamp
        """The newest odometry stamp."""
        self._origin = Belief(parameters, self.now, self.odometer.totals(self.now))
        self._ages: dict[str, Age] = {}
        self._events: list[_Event] = []
        self._applied, self.gyro_watch = 0, Watch()
        self._forecast: Forecast | None = None

    @property
    def belief(self) -> Belief:
        return self._latest()

    def _latest(self) -> Belief:
        """Return the belief after the last scan that has been applied."""
        return (self._event(self._applied - 1).after if self._applied else None) or self._origin

    def add_odometry(self, odometry: Odometry) -> bool:
        """Take a reading, and tell whether it is the newest."""
        stamp = odometry.stamp
        if stamp < self.now - WINDOW:
            self.dropped["odometry too late"] += 1
        elif not self.odometer.add(odometry):
            self.dropped["repeated odometry"] += 1
        elif stamp > self.now:
            self.now = stamp
            return True
        else:
            stamps = self.odometer.stamps
            unchanged_until = stamps[stamps.index(stamp) - 1] - LONGEST_SWEEP
            self._rewind(self._place(unchanged_until))
            self._forecast = None
        return False

    def add_gyro(self, gyro: Gyro) -> None:
        """Take a reading for the steps to come. Those that were taken without it stand."""
        if abs(gyro.stamp - self.now) > WINDOW:
            self.dropped["gyro far from odometry's time"] += 1
            return
        self.gyro_watch.add(gyro.yaw_rate, self.odometer.steady_second(gyro.stamp).motion[2])
        if self.gyro_watch.is_stuck:
            self.dropped["stuck gyro"] += 1
            return
        if self.gyro_watch.is_reversed:
            if self.odometer.gyro is not None:
                self.odometer.gyro, self._forecast = None, None
                self._rewind(0)  # Take back what it has taught in the turn that showed it.
            return
        self.odometer.gyro = self.odometer.gyro or Odometer()
        if not self.odometer.gyro.add(Odometry(gyro.stamp, 0.0, gyro.yaw_rate)):
            self.dropped["repeated gyro"] += 1

    def add_observations(self, observations: Observations) -> None:
        stamp, sensor = observations.stamp, observations.sensor
        if stamp < max(self.now - WINDOW, self.odometer.stamps[0] - WINDOW / 2):
            self.dropped["scan too late"] += 1
            return
        if len(self._events) - self._applied >= MOST_WAITING:
            self.dropped["scan with no odometry"] += 1
            del self._events[self._applied]
        least = self._ages[sensor].least + SLOWING if sensor in self._ages else math.inf
        period = min(self.odometer.silence_around(self.now), LONGEST_STEP)
        self._ages[sensor] = Age(min(self.now - stamp, least), period)
        time = (
            self._latest()
            .with_sensor(observations, self.parameters)
            .values_of(sensor)
            .middle(observations)
        )
        # A change in the learnt latency must not reorder one sensor's scans.
        place = self._place(time)
        for index in reversed(range(len(self._events))):
            other = self._event(index).observations
            if other.sensor != sensor:
                continue
            if other.stamp < stamp:
                place = max(place, index + 1)
                break
            if other.stamp > stamp:
                place = min(place, index)
            elif np.array_equal(other.bearings, observations.bearings):
                self.dropped[REPEATED_SCAN] += 1
                return
        self._events.insert(place, _Event(time, observations))
        self._rewind(place)

    def advance(self) -> "ScanResult | None":
        """Apply the scans that the odometry covers, up to the first that has not been reported."""
        while self._applied < len(self._events):
            event = self._event(self._applied)
            seen = event.observations
            belief = self._latest().with_sensor(seen, self.parameters)
            values = belief.values_of(seen.sensor)
            time = values.middle(seen)
            if time + abs(values.sweep(seen.declared_sweep)) / 2 > self._covered_until(belief):
                break
            if self.odometer.silence_around(time) > WINDOW:  # Nothing says where in a gap it was.
                self.dropped["scan with no odometry"] += 1
                del self._events[self._applied]
                continue
            known = self.landmark_map if self.matching else None
            event.after, result = fuse(
                belief, seen, self.odometer, known, self.wall_map, self.parameters
            )
            self._applied += 1
            self._forecast = None
            if not event.reported:
                event.reported = True
                self._forget_old()
                if result:
                    return result
                self.dropped[REPEATED_SCAN] += 1
        return None

    def estimate(self) -> tuple[Pose, Floats]:
        """Return the pose and its covariance at the newest odometry."""
        forecast = self._forecast or self._forecast_from(self._latest())
        if self.now - forecast.belief.time > 2 * LONGEST_STEP:
            steps = math.floor((self.now - forecast.belief.time) / LONGEST_STEP) - 1
            time = forecast.belief.time + steps * LONGEST_STEP
            forecast = self._forecast_from(self._predicted(forecast.belief, time))
            self._forget_old()
        self._forecast = forecast
        return forecast.at(self.now, self.odometer)

    def place(
        self, pose: Pose, covariance: Floats, time: float, belief: "Belief | None" = None
    ) -> None:
        """Put the vehicle at `pose` at a recent `time`, and match from there on.

        The calibration is that of `belief`, by default the present one.
        """
        present = self.belief
        placed = (belief or present).copy()
        at_last_scan = time == present.time and present.clock in placed.sensors
        placed.time, placed.clock = time, present.clock if at_last_scan else None
        placed.follow_clock(present, self.odometer)
        placed.place(pose, covariance)
        self._begin_at(placed)
        self.matching = True

    def retune(self, parameters: Parameters) -> None:
        retuned = self.belief.copy()
        calibration.retune(retuned.state, retuned.sensors, self.parameters, parameters)
        retuned.follow_clock(self.belief, self.odometer)
        self._begin_at(retuned)
        self.parameters = parameters

    def _covered_until(self, belief: Belief) -> float:
        """Return up to when the motion is known. A gyro is waited for, but not for long."""
        covered = self.now
        if self.odometer.gyro is not None:
            gyro_time = self.odometer.gyro.newest() - gyro_latency(belief.state)
            covered = min(covered, gyro_time if gyro_time > covered - LONGEST_PERIOD else covered)
        return covered + SAME_TIME

    def _forecast_from(self, belief: Belief) -> Forecast:
        lag = odometry_lag(belief, self._ages, self.parameters.trusted_clock)
        return Forecast(belief, lag, self.parameters)

    def _predicted(self, belief: Belief, time: float) -> Belief:
        belief = belief.copy()
        predict(belief, self.odometer, time, self.parameters.wheelbase)
        return belief

    def _begin_at(self, belief: Belief) -> None:
        del self._events[: self._applied]
        self._origin, self._applied, self._forecast = belief, 0, None

    def _place(self, time: float) -> int:
        place = len(self._events)
        while place and self._event(place - 1).time > time:
            place -= 1
        return place

    def _event(self, place: int) -> _Event:
        return self._events[place]

    def _rewind(self, place: int) -> None:
        if place < self._applied:
            self._applied, self._forecast = place, None

    def _forget_old(self) -> None:
        """Let go of what no late reading can change any more."""
        horizon = self.now - HISTORY
        while self._applied and self._event(0).time < horizon:
            self._origin = self._events.pop(0).after or self._origin
            self._applied -= 1
        is_idle = not self._events or self._event(0).time > horizon
        if is_idle and not self._applied and self._origin.time < horizon - HISTORY:
            self._origin = self._predicted(self._origin, horizon)
        self.odometer.forget_before(min(self._origin.time, horizon) - LONGEST_SWEEP)
