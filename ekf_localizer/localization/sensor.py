"""What the filter knows of one sensor: its calibration's priors, and its habits. Compiled."""

from ekf_localizer.arrays import Floats, Place
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.kalman import FIXED, Prior
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.layout import SensorBlock
from ekf_localizer.measurements.posts import PARTS
from ekf_localizer.measurements.range_bearing import NEAREST
from ekf_localizer.measurements.walls import WallErrors
from ekf_localizer.readings import Observations

LARGEST_LATENCY = 0.5  # s
LONGEST_SWEEP = 0.5  # s
HABIT = 0.05  # The weight of one scan in what is usual.
FIRST_BEATS = 8  # intervals that show the rhythm of the stamps
OFF_BEAT, LEAST_OFF_BEAT = 5.0, 0.002  # usual jitters, and s
MOST_BEATS = 3  # After a longer silence, the beat is lost.

NOISE, DISTORTION, AT_REST = [slice(n * len(PARTS), (n + 1) * len(PARTS)) for n in range(3)]
"""A sensor's levels. At rest the beams hit the same spots each time, so less noise is new."""

LIDAR_PRIORS = {
    "range_scale": Prior(1.0, 0.01, 0.001),
    "range_bias": Prior(0.0, 0.03, 0.003),
    "latency": Prior(0.0, 0.15, 0.08),
    "sweep_error": Prior(0.0, 0.07, 0.002),
    "forward_offset": FIXED,
    "sideways_offset": FIXED,
    "yaw_offset": FIXED,
}
DETECTOR_PRIORS = LIDAR_PRIORS | {
    "range_scale": Prior(1.0, 0.02, 0.002),
    "range_bias": Prior(0.0, 0.08, 0.005),
    "sweep_error": FIXED,
    "sideways_offset": Prior(0.0, 0.02, 0.001),
}
FURTHER_MOUNT = {
    "forward_offset": Prior(0.0, 0.03, 0.001),
    "sideways_offset": Prior(0.0, 0.03, 0.001),
    "yaw_offset": Prior(0.0, 0.03, 0.001),
}
"""The first mount defines the base frame, so only a further one can be seen to be off."""


class SensorValues:
    """A sensor's block of the state. Its `latency` is that of the middle of the declared sweep."""

    def __init__(self, block: Floats) -> None:
        self.read(block)

    def read(self, block: Floats) -> "SensorValues":
        """Take the `SENSOR_VALUES`."""
        self.range_scale, self.range_bias, self.latency = block[0], block[1], block[2]
        self.sweep_error, self.offset = block[3], (block[4], block[5], block[6])
        return self

    def sweep(self, declared: float) -> float:
        """Return the seconds from first to last beam: negative where the array runs back."""
        return min(max(declared + self.sweep_error, -LONGEST_SWEEP), LONGEST_SWEEP)

    def middle(self, observations: Observations) -> float:
        """Return the middle of a sweep by odometry's clock."""
        latency = min(max(self.latency, -LARGEST_LATENCY), LARGEST_LATENCY)
        return observations.stamp + abs(observations.declared_sweep) / 2 - latency

    def head_start(self, declared: float) -> float:
        """Return how much later a stamp is against the first beam than `latency` says."""
        return (abs(self.sweep(declared)) - abs(declared)) / 2

    def ranged(self, seen: Observations) -> Observations:
        """Return observations with the range's scale and bias taken out."""
        if not len(seen):
            return seen
        result = seen.ranges.copy()
        ranges = result
        for row in range(ranges.shape[0]):
            ranges[row] = max(ranges[row] - self.range_bias, NEAREST) / self.range_scale
        return seen.revised(seen.mount, result, seen.bearings)

    def moved_from(self, earlier: "SensorValues") -> Place:
        """Return the change in the mount's offset."""
        x, y, yaw = earlier.offset
        return self.offset[0] - x, self.offset[1] - y, self.offset[2] - yaw

    def mount(self, given: Pose) -> Pose:
        x, y, yaw = map(float, given)
        return Pose(x + self.offset[0], y + self.offset[1], yaw + self.offset[2])


class Sensor:
    def __init__(self, first: Observations, is_further: bool) -> None:
        self.block, self.is_further = SensorBlock(first.sensor), is_further
        self.last, self.is_lidar = first, first.outlines is not None
        """Its latest message."""
        self.is_frozen = False
        """Whether it has repeated one scan while the vehicle moved."""
        self.clutter, self.reach = 1.0, 1.0
        """How many observations in a scan usually match nothing, and the farthest so far."""
        self.wall_share, self.wall_errors = 0.9, WallErrors()
        """How many of its beams usually end on walls, and how far off those are."""
        self.coarseness = 0.0
        """The log-odds so far that it is far noisier than its levels say."""
        self._period = self._jitter = self._beats = 0.0

    def copy(self) -> "Sensor":
        twin = Sensor.__new__(Sensor)
        twin.block, twin.is_further, twin.last = self.block, self.is_further, self.last
        twin.is_lidar, twin.is_frozen, twin.coarseness = (
            self.is_lidar,
            self.is_frozen,
            self.coarseness,
        )
        twin.clutter, twin.reach = self.clutter, self.reach
        twin.wall_share, twin.wall_errors = self.wall_share, self.wall_errors
        twin._period, twin._jitter, twin._beats = self._period, self._jitter, self._beats
        return twin

    def values(self, state: BlockState) -> SensorValues:
        first, values = state.start_of(self.block), SensorValues.__new__(SensorValues)
        return values.read(state.x[first:])

    def variance(self, state: BlockState, value: int) -> float:
        """Return that of one of the `SENSOR_VALUES`."""
        at = state.start_of(self.block) + value
        return float(state.p[at, at])

    def clock_step(self, interval: float) -> float:
        """Learn the rhythm of the stamps, and return by about how much the clock has stepped.

        A lidar turns steadily, so a stamp off the beat says that it has.
        """
        period, has_rhythm = self._period, self._beats > FIRST_BEATS
        count = max(round(interval / period), 1) if period else 1
        if interval <= 0 or (count > MOST_BEATS and has_rhythm):
            return 0.0
        miss, weight = interval / count - period, max(1 / (self._beats + 1), HABIT)
        usual = OFF_BEAT * self._jitter + LEAST_OFF_BEAT
        is_step = has_rhythm and abs(miss) > usual
        miss = min(max(miss, -usual), usual) if is_step else miss
        self._jitter += weight * (abs(miss) - self._jitter) if self._beats else 0.0
        self._period, self._beats = period + weight * miss, self._beats + 1
        return interval - period if is_step and self.is_lidar else 0.0

    @property
    def priors(self) -> dict[str, Prior]:
        priors = LIDAR_PRIORS if self.is_lidar else DETECTOR_PRIORS
        latency = priors["latency"]._replace(mean=abs(self.last.declared_sweep) / 2)
        return priors | {"latency": latency} | (FURTHER_MOUNT if self.is_further else {})
