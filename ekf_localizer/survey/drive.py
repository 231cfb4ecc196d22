"""What a survey keeps of a drive: all the odometry, and what each scan showed."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.detection.detector import Detector
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.belief import Belief
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.measurements.posts import nominal_variances
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Gyro, Observations, Odometry, Reading, Scan
from ekf_localizer.survey.following import Followed, Follower, Ground, motion_between

LEAST_MOTION = 0.03  # m plus rad; a scan from the same place tells nothing new
LONGEST_STEP = 0.5  # s between two poses; short enough to be one arc
MOST_POSES = 300_000
ODOMETRY_BYTES, LOOK_BYTES, SIGHTING_BYTES = 1_400, 16_000, 1_700  # at the solver's peak
LEG_BYTES, MOST_BYTES = 100e6, 4e9
WAITING_SHARE, LEAST_WAIT = 0.25, 2.0
"""Of a leg's time, and in s, for which looks wait. So late ones fit in, and no leg is short."""
GROWTH = 1.1  # from one attempt to end a leg to the next
RUN_UP = 1.0  # s of odometry from before a leg, for its first sweeps

Fixes = dict[tuple[float, str], tuple[Pose, Floats]]
"""By a scan's stamp and sensor, the pose in an existing map and its covariance."""


class NoLandmarksError(InputError):
    """The drive could be read, but leaves nothing to map."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"{cause}, so there is no map. Drive past poles or reflectors that stand clear of "
            "walls, and run `ekf-localizer check` on the bag to see what is detected."
        )


class Sightings(NamedTuple):
    """Every observation of the drive, in the order of the looks."""

    looks: Integers
    ids: Integers
    variances: Floats
    """(n, PARTS, 2), of range and bearing at the nominal noise levels."""
    lasting: Floats
    """(n, 2), the nominal variances of the errors that neighbouring scans share."""
    sweep_offsets: Floats
    """From -0.5 at a sweep's first beam to 0.5 at its last."""
    radii: Floats
    """As in `Outlines`, and NaN for the user's own detector."""
    range_per_radius: Floats
    reflective: Booleans
    resolved: Booleans
    """Whether enough beams met it to show that it has any width."""


@dataclass(frozen=True)
class Drive:
    odometer: Odometer
    looks: list[Observations]
    """By stamp. The first is an empty one at the first odometry, and others fill any gaps."""
    sensor_names: list[str]
    sensors: Integers
    """For each look, the index of its sensor."""
    sightings: Sightings
    starts: Integers
    """Where each look's sightings begin, and where the last one's end."""
    notes: list[str]
    fixes: Fixes
    followed: Followed

    @property
    def skipped_sightings(self) -> Booleans:
        return self.followed.is_skipped[self.sightings.looks]

    def rows(self, look: int) -> slice:
        return slice(self.starts[look], self.starts[look + 1])

    def without(self, ids: set[int], parameters: Parameters) -> Drive:
        """Return the drive as it is followed when the things with these ids are ignored."""
        follower = Follower(self.looks[0].stamp, self.odometer, parameters, ids, Ground())
        for look in filter(len, self.looks):
            follower.meet(look)
        for look in self.looks[1:]:
            follower.add(look)
        return replace(self, followed=follower.finish())


def legs(
    readings: Iterable[Reading],
    parameters: Parameters,
    guide: Localizer | None = None,
    must_close: bool = True,
) -> Iterator[Drive]:
    """Detect and follow whatever may be a landmark. Yield a long drive in legs that fit the memory.

    The readings may come late, twice or out of order. A `guide` is given them too, for its fixes.
    """
    fixes, waiting, waiting_bytes = Fixes(), list[tuple[float, int, Scan | Observations]](), 0
    leg, due = _Leg(parameters, {}, Ground()), LEG_BYTES
    for arrival, reading in enumerate(_guided(readings, guide, fixes) if guide else readings):
        if isinstance(reading, Odometry):
            leg.add_odometry(reading)
        elif not isinstance(reading, Gyro):
            heapq.heappush(waiting, (reading.stamp, arrival, reading))
            waiting_bytes += _bytes(reading)
        while waiting and waiting[0][0] < leg.settled:
            waiting_bytes -= _bytes(waiting[0][2])
            leg.add_look(heapq.heappop(waiting)[2])
        _check_size(leg.size + waiting_bytes > MOST_BYTES)
        if leg.size + waiting_bytes > due:
            due *= GROWTH
            if leg.follower and (not must_close or leg.follower.repeats_itself()):
                yield leg.tabulate(fixes)
                leg, due = leg.successor(leg.follower.belief), LEG_BYTES
    while waiting:
        leg.add_look(heapq.heappop(waiting)[2])
    leg.drive_to_the_end()
    yield leg.tabulate(fixes)


class _Leg:
    """A drive in the making. It takes looks by stamp, and keeps those that tell something new."""

    def __init__(
        self, parameters: Parameters, detectors: dict[str, Detector], ground: Ground
    ) -> None:
        self._parameters, self._detectors, self._ground = parameters, detectors, ground
        self._odometer, self._odometry = Odometer(), list[Odometry]()
        self._looks = list[Observations]()
        self._last_stamps: dict[str, float] = {}
        self._start, self._end, self.size = math.inf, -math.inf, 0
        self.follower: Follower | None = None
        """None until something is sighted."""

    @property
    def settled(self) -> float:
        """The stamp up to which looks need wait no longer."""
        return self._end - max(WAITING_SHARE * (self._end - self._start), LEAST_WAIT)

    def add_odometry(self, odometry: Odometry) -> None:
        if self._odometer.add(odometry):
            self._odometry.append(odometry)
            self._start = min(self._start, odometry.stamp)
            self._end = max(self._end, odometry.stamp)
            self.size += ODOMETRY_BYTES

    def add_look(self, reading: Scan | Observations) -> None:
        if not self._is_due(reading):
            return
        look = self._detected(reading) if isinstance(reading, Scan) else reading
        self._last_stamps[look.sensor] = look.stamp
        if len(look) and not self.follower:
            self.follower = Follower(
                self._start, self._odometer, self._parameters, set(), self._ground
            )
            self._looks.append(Observations.from_points(self._start, [], sensor=look.sensor))
        if self.follower and (len(look) or look.sensor in self.follower.belief.sensors):
            self.follower.meet(look)
            self._follow(self.follower, look)

    def drive_to_the_end(self) -> None:
        if self.follower:
            self._follow(self.follower, replace(self._looks[0], stamp=self._end))

    def successor(self, end: Belief) -> _Leg:
        self._ground.begin_leg(end.pose)
        leg = _Leg(self._parameters, self._detectors, self._ground)
        for odometry in self._odometry:
            if odometry.stamp > end.time - RUN_UP:
                leg.add_odometry(odometry)
        leg._start = end.time
        return leg

    def tabulate(self, fixes: Fixes) -> Drive:
        """Return the leg so far, for which its fixes are taken out of `fixes`."""
        if not self.follower:
            raise NoLandmarksError("Nothing like a landmark was observed while there was odometry")
        looks = self._looks
        names, sensors = np.unique([look.sensor for look in looks], return_inverse=True)
        parts = [_sightings(index, look) for index, look in enumerate(looks) if len(look)]
        return Drive(
            self._odometer,
            looks,
            names.tolist(),
            sensors,
            Sightings(*map(np.concatenate, zip(*parts, strict=True))),
            np.cumsum([0, *map(len, looks)]),
            [note for detector in self._detectors.values() for note in detector.notes],
            {key: fixes.pop(key) for key in list(fixes) if key[0] <= looks[-1].stamp},
            self.follower.finish(),
        )

    def _is_due(self, reading: Scan | Observations) -> bool:
        """Refuse what odometry does not cover, and what is taken from where the last look was."""
        newest = self._looks[-1].stamp if self._looks else self._start
        if not self._start < reading.stamp < self._end or reading.stamp < newest:
            return False
        stamp = self._last_stamps.get(reading.sensor, -math.inf)
        if reading.stamp - stamp >= 0.8 * LONGEST_STEP:
            return True
        return motion_between(self._odometer, stamp, reading.stamp) >= LEAST_MOTION

    def _detected(self, scan: Scan) -> Observations:
        if scan.sensor not in self._detectors:
            self._detectors[scan.sensor] = Detector(None)
        return _lightened(self._detectors[scan.sensor].detect(scan))

    def _follow(self, follower: Follower, look: Observations) -> None:
        """Keep a look, after empty ones in a long gap."""
        blank, since = self._looks[0], self._looks[-1].stamp
        _check_size(look.stamp - blank.stamp > MOST_POSES * LONGEST_STEP)
        steps = math.ceil((look.stamp - since) / LONGEST_STEP - 0.1)
        for step in range(1, steps):
            self._looks.append(replace(blank, stamp=since + (look.stamp - since) * step / steps))
            follower.add(self._looks[-1])
        self._looks.append(look)
        self.size += _bytes(look)
        follower.add(look)


def _bytes(look: Scan | Observations) -> int:
    if isinstance(look, Scan):
        return LOOK_BYTES + 2 * look.ranges.nbytes
    return LOOK_BYTES // (1 if look.outlines else 2) + SIGHTING_BYTES * len(look)


def _guided(readings: Iterable[Reading], guide: Localizer, fixes: Fixes) -> Iterator[Reading]:
    for reading in readings:
        if not isinstance(reading, Observations):  # Only walls guide.
            guide.add(reading)
        for result in guide.take_results():
            if guide.state is State.TRACKING:
                fixes[result.raw.stamp, result.raw.sensor] = result.base, result.covariance
        yield reading


def _lightened(look: Observations) -> Observations:
    """Keep the scan at a lower precision, as a long drive has a great many."""
    assert look.outlines is not None
    scan = look.outlines.scan
    intensities = scan.intensities
    if intensities is not None:
        intensities = (intensities / (np.abs(intensities).max(initial=0) or 1)).astype(np.float16)
    scan = replace(scan, ranges=scan.ranges.astype(np.float32), intensities=intensities)
    return replace(look, outlines=replace(look.outlines, scan=scan))


def _check_size(is_too_large: bool) -> None:
    if is_too_large:
        raise InputError(
            f"The drive is too long to survey at once: the limit is {MOST_BYTES / 1e9:g} GB of "
            "memory. Survey it in parts, and extend the first part's map with --map."
        )


def _sightings(index: int, look: Observations) -> Sightings:
    noise, distortion = nominal_variances(look)
    common = np.full(len(look), index), look.ids, noise.swapaxes(0, 1), distortion.sum(axis=0)
    if (outlines := look.outlines) is None:
        zeros = np.zeros(len(look))
        return Sightings(*common, zeros, zeros + np.nan, zeros, zeros > 0, zeros > 0)
    shape = outlines.radii, outlines.range_per_radius
    return Sightings(
        *common, look.sweep_offsets, *shape, outlines.reflective, outlines.radius_limits[:, 0] > 0
    )
