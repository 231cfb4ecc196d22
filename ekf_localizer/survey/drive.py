"""What a survey keeps of a drive: all the odometry, and what each scan showed."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Booleans, Floats, Integers
from ekf_localizer.detection.detector import Detector
from ekf_localizer.errors import InputError
from ekf_localizer.geometry import Pose
from ekf_localizer.measurements.posts import nominal_variances
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.readings import Observations, Odometry, Scan

LEAST_MOTION = 0.03  # m plus rad; a scan from the same place tells nothing new
LONGEST_STEP = 0.5  # s between two poses; short enough to be one arc
MOST_LOOKS = 300_000  # Eight hours of driving at 10 Hz.
MOST_SIGHTINGS = 3_000_000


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

    def rows(self, look: int) -> slice:
        return slice(self.starts[look], self.starts[look + 1])


def gather(readings: Iterable[Odometry | Scan | Observations]) -> Drive:
    """Detect whatever may be a landmark. The readings may come late, twice or out of order."""
    odometer, detectors = Odometer(), dict[str, Detector]()
    looks: dict[tuple[float, str], Observations] = {}
    sighting_count = 0
    for reading in _thinned(readings):
        if isinstance(reading, Odometry):
            odometer.add(reading)
            continue
        if isinstance(reading, Scan):
            if reading.sensor not in detectors:
                detectors[reading.sensor] = Detector(None)
            reading = _lightened(detectors[reading.sensor].detect(reading))
        looks[reading.stamp, reading.sensor] = reading
        sighting_count += len(reading)
        _check_size(len(looks), sighting_count)
    notes = [note for detector in detectors.values() for note in detector.notes]
    return _tabulate(odometer, _spanning(odometer, [looks[key] for key in sorted(looks)]), notes)


def _thinned(
    readings: Iterable[Odometry | Scan | Observations],
) -> Iterator[Odometry | Scan | Observations]:
    """Leave out the scans taken from where their sensor has just looked."""
    motion, newest = 0.0, math.inf
    last_looks: dict[str, tuple[float, float]] = {}
    for reading in readings:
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


def _check_size(looks: int, sightings: int) -> None:
    if looks > MOST_LOOKS or sightings > MOST_SIGHTINGS:
        raise InputError(
            f"The drive is over the limit of {MOST_LOOKS:,} scans or {MOST_SIGHTINGS:,} sightings. "
            "Survey it in parts, and extend the first part's map with --map."
        )


def _spanning(odometer: Odometer, looks: list[Observations]) -> list[Observations]:
    """Return the looks that odometry covers, with empty ones at its ends and in long gaps."""
    first, last = (odometer.stamps[0], odometer.stamps[-1]) if odometer.stamps else (0.0, 0.0)
    useful = {look.sensor for look in looks if len(look) and first < look.stamp < last}
    looks = [look for look in looks if look.sensor in useful and first < look.stamp < last]
    if not looks:
        raise NoLandmarksError("Nothing like a landmark was observed while there was odometry")
    _check_size(int((last - first) / LONGEST_STEP), 0)
    blank = Observations.from_points(first, [], sensor=looks[0].sensor, mount=Pose())
    spanning = [blank]
    for before, after in pairwise([blank, *looks, replace(blank, stamp=last)]):
        steps = math.ceil((after.stamp - before.stamp) / LONGEST_STEP - 0.1)
        if steps > 1:
            stamps = np.linspace(before.stamp, after.stamp, steps + 1)[1:-1].tolist()
            spanning += [replace(blank, stamp=stamp) for stamp in stamps]
        spanning.append(after)
    return spanning


def _tabulate(odometer: Odometer, looks: list[Observations], notes: list[str]) -> Drive:
    names, sensors = np.unique([look.sensor for look in looks], return_inverse=True)
    parts = [_sightings(index, look) for index, look in enumerate(looks) if len(look)]
    sightings = Sightings(*map(np.concatenate, zip(*parts, strict=True)))
    starts = np.cumsum([0, *map(len, looks)])
    return Drive(odometer, looks, names.tolist(), sensors, sightings, starts, notes)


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
