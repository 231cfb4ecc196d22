"""What a survey keeps of a drive: all the odometry, and what each scan showed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.detection.detector import Detector
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import State
from ekf_localizer.measurements.posts import nominal_variances
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.readings import Gyro, Observations, Odometry, Scan

LEAST_MOTION = 0.03  # m plus rad; a scan from the same place tells nothing new
LONGEST_STEP = 0.5  # s between two poses; short enough to be one arc
MOST_POSES = 300_000
ODOMETRY_BYTES, LOOK_BYTES, SIGHTING_BYTES = 1_400, 16_000, 1_700  # at the solver's peak
LEG_BYTES, MOST_BYTES = 100e6, 4e9
LEG_SHARE = 0.75  # of what has been read. The rest begins the next leg, so that none is short.
GROWTH = 1.25  # from one attempt to end a leg to the next

Reading = Odometry | Gyro | Scan | Observations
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

    def rows(self, look: int) -> slice:
        return slice(self.starts[look], self.starts[look + 1])


def gather(readings: Iterable[Reading], guide: Localizer | None = None) -> Drive:
    """Return the whole drive as one leg."""
    return next(legs(readings, lambda _: False, guide))


def legs(
    readings: Iterable[Reading], may_end: Callable[[Drive], bool], guide: Localizer | None = None
) -> Iterator[Drive]:
    """Detect whatever may be a landmark, and yield a long drive in legs that fit the memory.

    The readings may come late, twice or out of order. A `guide` is given them too, for its fixes.
    """
    detectors, fixes = dict[str, Detector](), Fixes()
    held: list[Odometry | Observations] = []
    size, due = 0, LEG_BYTES

    def tabulate(count: int) -> Drive:
        notes = [note for detector in detectors.values() for note in detector.notes]
        return _tabulate(held[:count], notes, fixes)

    for reading in _thinned(_guided(readings, guide, fixes) if guide else readings):
        if isinstance(reading, Scan):
            if reading.sensor not in detectors:
                detectors[reading.sensor] = Detector(None)
            reading = _lightened(detectors[reading.sensor].detect(reading))
        held.append(reading)
        size += _bytes(reading)
        _check_size(size > MOST_BYTES)
        if size > due:
            count, due = int(LEG_SHARE * len(held)), GROWTH * due
            with suppress(NoLandmarksError):  # They may be yet to come.
                if may_end(leg := tabulate(count)):
                    yield leg
                    for key in [key for key in fixes if key[0] < leg.looks[-1].stamp]:
                        del fixes[key]
                    del held[:count]
                    size, due = sum(map(_bytes, held)), LEG_BYTES
                del leg
    yield tabulate(len(held))


def _bytes(reading: Odometry | Observations) -> int:
    if isinstance(reading, Odometry):
        return ODOMETRY_BYTES
    return LOOK_BYTES // (1 if reading.outlines else 2) + SIGHTING_BYTES * len(reading)


def _guided(readings: Iterable[Reading], guide: Localizer, fixes: Fixes) -> Iterator[Reading]:
    for reading in readings:
        if isinstance(reading, Odometry):
            guide.add_odometry(reading)
        elif isinstance(reading, Gyro):
            guide.add_gyro(reading)
        elif isinstance(reading, Scan):
            guide.add_scan(reading)
        for result in guide.take_results():
            if guide.state is State.TRACKING:
                fixes[result.raw.stamp, result.raw.sensor] = result.base, result.covariance
        yield reading


def _thinned(readings: Iterable[Reading]) -> Iterator[Odometry | Scan | Observations]:
    """Leave out the scans taken from where their sensor has just looked."""
    motion, newest = 0.0, math.inf
    last_looks: dict[str, tuple[float, float]] = {}
    for reading in readings:
        if isinstance(reading, Gyro):
            continue
        if isinstance(reading, Odometry):
            pace = math.hypot(reading.speed, reading.lateral_speed) + abs(reading.yaw_rate)
            motion += pace * max(reading.stamp - newest, 0.0)
            newest = reading.stamp
        else:
            stamp, motion_then = last_looks.get(reading.sensor, (-math.inf, 0.0))
            if motion - motion_then < LEAST_MOTION and reading.stamp - stamp < 0.8 * LONGEST_STEP:
                continue
            last_looks[reading.sensor] = reading.stamp, motion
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


def _spanning(odometer: Odometer, looks: list[Observations]) -> list[Observations]:
    """Return the looks that odometry covers, with empty ones at its ends and in long gaps."""
    first, last = (odometer.stamps[0], odometer.stamps[-1]) if odometer.stamps else (0.0, 0.0)
    useful = {look.sensor for look in looks if len(look) and first < look.stamp < last}
    looks = [look for look in looks if look.sensor in useful and first < look.stamp < last]
    if not looks:
        raise NoLandmarksError("Nothing like a landmark was observed while there was odometry")
    _check_size(last - first > MOST_POSES * LONGEST_STEP)
    blank = Observations.from_points(first, [], sensor=looks[0].sensor, mount=Pose())
    spanning = [blank]
    for before, after in pairwise([blank, *looks, replace(blank, stamp=last)]):
        steps = math.ceil((after.stamp - before.stamp) / LONGEST_STEP - 0.1)
        if steps > 1:
            stamps = np.linspace(before.stamp, after.stamp, steps + 1)[1:-1].tolist()
            spanning += [replace(blank, stamp=stamp) for stamp in stamps]
        spanning.append(after)
    return spanning


def _tabulate(readings: list[Odometry | Observations], notes: list[str], fixes: Fixes) -> Drive:
    odometer, by_stamp = Odometer(), {}
    for reading in readings:
        if isinstance(reading, Odometry):
            odometer.add(reading)
        else:
            by_stamp[reading.stamp, reading.sensor] = reading
    looks = _spanning(odometer, [by_stamp[key] for key in sorted(by_stamp)])
    names, sensors = np.unique([look.sensor for look in looks], return_inverse=True)
    parts = [_sightings(index, look) for index, look in enumerate(looks) if len(look)]
    sightings = Sightings(*map(np.concatenate, zip(*parts, strict=True)))
    starts = np.cumsum([0, *map(len, looks)])
    return Drive(odometer, looks, names.tolist(), sensors, sightings, starts, notes, fixes)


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
