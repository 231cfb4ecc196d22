"""What the localizer reports."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.geometry import Pose
from ekf_localizer.readings import Observations

# Causes under which readings are counted as dropped.
UNKNOWN_ID = "unknown landmark id"
REPEATED_SCAN = "repeated scan"


class State(str, Enum):
    WAITING = "waiting"
    SEARCHING = "searching"
    TRACKING = "tracking"
    DEAD_RECKONING = "dead_reckoning"
    LOST = "lost"


class Estimate(NamedTuple):
    """The base frame in the map at one odometry stamp."""

    stamp: float
    pose: Pose
    covariance: Floats
    """(3, 3), over x, y and yaw."""
    state: State
    velocity: tuple[float, float, float] | None = None
    """Ahead, left and round in the base frame, calibrated; None unless it was asked for."""
    velocity_variances: tuple[float, float, float] | None = None


class ScanResult(NamedTuple):
    """What became of one scan, or one message of observations."""

    raw: Observations
    observations: Observations
    """The same, de-skewed."""
    landmarks: Integers
    """For each observation, the index in the map of its landmark, or `UNMATCHED`."""
    points: Floats | None = None
    """(n, 2) observed centres in the map frame, by the corrected pose; None while there is none."""
    nis: float = 0.0
    """The normalized innovation squared, with two degrees of freedom for each match."""
    base: Pose = Pose()
    """The corrected pose in the middle of the sweep, to which `observations` are de-skewed."""
    covariance: Floats = np.zeros((3, 3))
    """(3, 3), of `base`."""
    time: float = 0.0
    """The middle of the sweep, by odometry's clock."""
    beams: Floats | None = None
    """On a map with walls, the scan's returns in the sensor's frame, as `View.beams` has them."""
    on_walls: float = 0.0
    """The share of those that the filter laid on walls."""


class Age(NamedTuple):
    """How long after their stamps a sensor's promptest messages arrive."""

    least: float
    """By the newest odometry's stamp, which may itself be as old as"""
    period: float


class Learnt(NamedTuple):
    """One calibration value or noise level, as the filter has it now."""

    value: float
    std: float
    determined: bool
    """False while the drive has told little more than was assumed at the start."""


class Statistics(NamedTuple):
    """How well the recent scans agree with the map."""

    match_rate: float
    """The share of the observations that matched a landmark."""
    nis_per_dof: float
    """Near 1 while the filter's covariance is true to its errors; 0 with no matches."""
    moved: dict[int, float]
    """By id, how many metres from its place a landmark is seen."""
    missing: list[int]
    """The ids of landmarks whose places are in view and empty."""
    notes: list[str]
    """Why there is no pose, and what the detector had to assume."""
    map_error: float = 0.0
    """By how much the landmarks are off beyond their `std`; 0 until several have shown it."""
    odometry_covariance: Floats | None = None
    """Of `bicycle.CALIBRATION`."""
    latest: Mapping[str, Observations] = {}
    """Each sensor's last message."""
    gyro_fault: str = ""
