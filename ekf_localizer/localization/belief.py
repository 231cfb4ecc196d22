"""Everything that the filter knows at one time, and the parameters that name its calibration."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats, Integers
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.kalman import FIXED, Prior
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import Learnt
from ekf_localizer.localization.sensor import Sensor, SensorValues
from ekf_localizer.measurements import posts
from ekf_localizer.motion import bicycle, gyro
from ekf_localizer.motion.odometer import Odometer, Totals
from ekf_localizer.parameters.definitions import Parameters, SensorErrors, sensor_key
from ekf_localizer.readings import Observations

# The blocks of the state. These four come first, in this order.
POSE = "pose"
SLIP = "slip"
"""The passing error of the velocity: ahead, left and round."""
ODOMETRY = "odometry"
"""`bicycle.CALIBRATION`; as a block of noise levels, `bicycle.NOISES`."""
GYRO = "gyro"


class SensorBlock(NamedTuple):
    """`SensorValues`; as a block of noise levels, `posts.NOISES` and then the noises at rest."""

    sensor: str


class Distortion(NamedTuple):
    """The lasting error in the range and bearing of one landmark from one sensor."""

    sensor: str
    landmark: int


class WallDistortion(NamedTuple):
    """The lasting error of a sensor's fit to the walls. Its levels are noise, that, and at rest."""

    sensor: str
    kind: str = "walls"  # Or it would equal the `SensorBlock`.


class Misplacement(NamedTuple):
    """The error of a landmark's x and y in the map."""

    landmark: int


GIVEN_SHARE = 0.1  # of the doubt remains, or an hour's drift if that is less
DETERMINED_SHARE = 0.6  # of the prior standard deviation
DETERMINED_EVIDENCE = 2.0  # degrees of freedom
SURPRISE = 4.0  # standard deviations
USUAL_MAP_ERROR = 0.02  # m


class MapError(NamedTuple):
    """The error that the map's landmarks have beyond their `std`."""

    variance: float = USUAL_MAP_ERROR**2
    squares: float = 0.0
    freedom: float = 0.0
    """Fading sums over the landmarks that have left the state."""
    evidence: float = 0.0
    """The degrees of freedom of those and of the ones in view."""


@dataclass(slots=True)
class Belief:
    """Steps change a `copy`, and replace its mappings rather than write into them."""

    time: float
    """When the pose holds, by odometry's clock."""
    totals: Totals
    """The odometer at `time`."""
    state: BlockState
    sensors: Mapping[str, Sensor] = field(default_factory=dict)
    clock: str | None = None
    """The sensor whose scan the pose belongs to, so that `time` moves with its latency."""
    in_view: Mapping[Distortion | Misplacement, None] = field(default_factory=dict)
    """The blocks of the landmarks lately seen; the longest unseen comes first."""
    map_error: MapError = field(default_factory=MapError)
    common_error: float = 0.0
    """The variance of a distortion that all sightings may share, which no innovation can show."""
    wall_error: float = 0.0
    """The same for the walls around."""
    parked_at: Pose | None = None
    """Where the vehicle was first taken to stand, for as long as it does."""

    @classmethod
    def first(cls, parameters: Parameters, time: float, totals: Totals) -> Belief:
        belief = cls(time, totals, BlockState())
        belief.state.add(POSE, [Prior(0.0, 1.0)] * 3)
        belief.state.add(SLIP, [FIXED] * 3)
        for group in belief._groups(parameters):
            group.add_to(belief.state)
        return belief

    def copy(self) -> Belief:
        return Belief(
            self.time,
            self.totals,
            self.state.copy(),
            self.sensors,
            self.clock,
            self.in_view,
            self.map_error,
            self.common_error,
            self.wall_error,
            self.parked_at,
        )

    @property
    def pose(self) -> Pose:
        return Pose(*self.state[POSE].tolist())

    @property
    def parked(self) -> bool:
        return self.parked_at is not None

    def values_of(self, sensor: str) -> SensorValues:
        return SensorValues._make(self.state[SensorBlock(sensor)].tolist())

    def variances_of(self, sensor: str) -> SensorValues:
        covariance = self.state.covariance_of(SensorBlock(sensor))
        return SensorValues._make(covariance.diagonal().tolist())

    def state_of(self, sensor: str, value: str) -> int:
        """Return where one of a sensor's values lies in the state."""
        return self.state.start_of(SensorBlock(sensor)) + SensorValues._fields.index(value)

    def with_sensor(self, observations: Observations, parameters: Parameters) -> Belief:
        """Return this belief, with room for the sensor of these observations if that is new."""
        frame = observations.sensor
        if frame in self.sensors:
            return self
        is_further = any(
            (other.is_lidar or observations.outlines is None)
            and other.last.mount != observations.mount
            for other in self.sensors.values()
        )
        belief, sensor = self.copy(), Sensor(observations, is_further)
        belief.sensors = {**self.sensors, frame: sensor}
        _sensor_group(parameters, frame, sensor).add_to(belief.state)
        belief.state.add_levels(WallDistortion(frame), [None] * 3)
        if not (sensor.is_lidar or is_further):
            # The two look alike, and a detector is likelier off than a vehicle is lopsided.
            side = belief.state.indices([ODOMETRY])[[bicycle.CALIBRATION.index("side_offset")]]
            belief.state.fix(side)
        return belief

    def at(self, time: float, odometer: Odometer) -> Belief:
        """Return a copy for another time, to be placed anew."""
        belief = self.copy()
        belief.time, belief.totals, belief.clock = time, odometer.totals(time), None
        return belief

    def note(self, sensor: str, **habits: object) -> None:
        """Change some of what is known of a sensor."""
        changed = self.sensors[sensor]._replace(**habits)  # type: ignore[arg-type]
        self.sensors = {**self.sensors, sensor: changed}

    def follow_clock(self, earlier: Belief, odometer: Odometer) -> None:
        """Move `time` to where the latency puts it, which has changed since an `earlier` belief."""
        if self.clock is not None:
            self.time -= self.values_of(self.clock).latency - earlier.values_of(self.clock).latency
        self.totals = odometer.totals(self.time)

    def place(self, pose: Pose, covariance: Floats) -> None:
        """Begin anew from this pose, with the calibration but nothing seen from the old one."""
        self.state.drop({*self.in_view, *map(WallDistortion, self.sensors)})
        self.in_view, self.parked_at = {}, None
        self.state.restart(self.state.indices([POSE]), np.array(pose), covariance)
        self.state.restart(self.state.indices([SLIP]), np.zeros(3), np.eye(3) * FIXED.std**2)

    def retune(self, old: Parameters, new: Parameters) -> None:
        """Start afresh each value whose parameter changed."""
        state = self.state
        for before, after in zip(self._groups(old), self._groups(new), strict=True):
            states: Integers = state.indices([after.block])[:, None]
            for at, was, prior in zip(states, before.starts, after.starts, strict=True):
                if prior != was:
                    state.restart(at, np.array([prior.mean]), np.array([[prior.std**2]]))
            given = np.array([(level or 1.0) ** 2 for level in after.levels])
            changed = [was != level for was, level in zip(before.levels, after.levels, strict=True)]
            factors = np.where(changed, given, state.noise.of(after.block))
            state.restart_levels(state.noise.with_factors(after.block, factors))

    def learnt(self, parameters: Parameters) -> dict[str, Learnt]:
        """Return every calibration value and noise level under its parameter's name."""
        values: dict[str, Learnt] = {}
        for group in self._groups(parameters):
            learnt = dict(group.learnt(self.state))
            if isinstance(group.block, SensorBlock):
                frame, latency = group.block.sensor, learnt["latency"]
                start = self.values_of(frame).head_start(self.sensors[frame].last.declared_sweep)
                learnt["latency"] = latency._replace(value=latency.value + start)
            values |= {f"{group.prefix}.{name}": value for name, value in learnt.items()}
        return values

    def _groups(self, parameters: Parameters) -> Iterator[_Group]:
        yield _odometry_group(parameters)
        yield _gyro_group(parameters)
        for frame, sensor in self.sensors.items():
            yield _sensor_group(parameters, frame, sensor)


def starting_prior(usual: Prior, value: float | None) -> Prior:
    """Start from a value that `calibrate` or the user supplied, if there is one."""
    if value is None:
        return usual
    return Prior(value, max(min(usual.std * GIVEN_SHARE, usual.drift), FIXED.std), usual.drift)


class _Group(NamedTuple):
    """The odometry, the gyro or a sensor: its parameters, and its values and noise levels."""

    prefix: str
    block: Hashable
    usual: dict[str, Prior]
    starts: list[Prior]
    noises: tuple[str, ...]
    levels: list[float | None]

    def add_to(self, state: BlockState) -> None:
        state.add_levels(self.block, self.levels)
        state.add(self.block, self.starts)

    def learnt(self, state: BlockState) -> Iterator[tuple[str, Learnt]]:
        stds = np.sqrt(state.covariance_of(self.block).diagonal()).tolist()
        rows = zip(self.usual.items(), self.starts, state[self.block].tolist(), stds, strict=True)
        for (name, usual), start, value, std in rows:
            if usual is not FIXED:
                yield name, Learnt(value, std, std < min(DETERMINED_SHARE * usual.std, start.std))
        noise, span = state.noise, state.noise.spans[self.block]
        levels, evidences = np.sqrt(noise.factors[span]).tolist(), noise.evidence[span].tolist()
        for name, level, evidence in zip(self.noises, levels, evidences, strict=False):
            determined = evidence > DETERMINED_EVIDENCE or level < DETERMINED_SHARE
            yield name, Learnt(level, level / math.sqrt(1 + 2 * evidence), determined)


def _odometry_group(parameters: Parameters) -> _Group:
    return _motion_group(ODOMETRY, bicycle.priors(parameters), bicycle.NOISES, parameters.odometry)


def _gyro_group(parameters: Parameters) -> _Group:
    return _motion_group(GYRO, gyro.PRIORS, gyro.NOISES, parameters.gyro)


def _motion_group(
    block: str, usual: dict[str, Prior], noises: tuple[str, ...], given: object
) -> _Group:
    starts = [starting_prior(prior, getattr(given, name)) for name, prior in usual.items()]
    return _Group(block, block, usual, starts, noises, [getattr(given, name) for name in noises])


def _sensor_group(parameters: Parameters, frame: str, sensor: Sensor) -> _Group:
    key, usual = sensor_key(frame), sensor.priors
    given = parameters.sensors.get(key, SensorErrors())
    starts = {name: starting_prior(prior, getattr(given, name)) for name, prior in usual.items()}
    if given.latency is not None:
        values = SensorValues(*(prior.mean for prior in starts.values()))
        latency = given.latency - values.head_start(sensor.last.declared_sweep)
        starts["latency"] = starts["latency"]._replace(mean=latency)
    levels = [getattr(given, name) for name in posts.NOISES]
    levels += levels[: len(posts.PARTS)]
    return _Group(
        f"sensors.{key}", SensorBlock(frame), usual, list(starts.values()), posts.NOISES, levels
    )
