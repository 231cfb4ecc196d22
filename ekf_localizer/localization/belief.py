"""Everything that the filter knows at one time. Compiled."""

import numpy as np

from ekf_localizer.arrays import Floats, Place
from ekf_localizer.filtering.blocks import BlockState
from ekf_localizer.filtering.kalman import FIXED, Prior
from ekf_localizer.geometry import Pose
from ekf_localizer.localization import calibration
from ekf_localizer.localization.layout import (
    ODOMETRY,
    POSE,
    SLIP,
    Distortion,
    MapError,
    Misplacement,
    WallDistortion,
)
from ekf_localizer.localization.sensor import Sensor, SensorValues
from ekf_localizer.measurements.range_bearing import SENSOR_VALUES
from ekf_localizer.motion.bicycle import CALIBRATION, Travel
from ekf_localizer.motion.odometer import Odometer
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Observations

SURPRISE = 4.0  # standard deviations


class Belief:
    """Steps change a `copy`, and replace its mappings rather than write into them."""

    def __init__(self, parameters: Parameters, time: float, totals: Travel) -> None:
        self.time, self.totals = time, totals
        """When the pose holds, by odometry's clock, and the odometer then."""
        self.sensors: dict[str, Sensor] = {}
        self.clock: str | None = None
        """The sensor whose scan the pose belongs to, so that `time` moves with its latency."""
        self.in_view: dict[Distortion | Misplacement, None] = {}
        """The blocks of the landmarks lately seen; the longest unseen comes first."""
        self.map_error = MapError()
        self.common_error = self.wall_error = 0.0
        """The variance of an error that all sightings, or all walls, may share unseen."""
        self.parked_at: Pose | None = None
        """Where the vehicle was first taken to stand, for as long as it does."""
        self.state = BlockState()
        self.state.add(POSE, [Prior(0.0, 1.0)] * 3)
        self.state.add(SLIP, [FIXED] * 3)
        for group in calibration.groups(parameters, {}):
            group.add_to(self.state)

    def copy(self) -> "Belief":
        twin = Belief.__new__(Belief)
        twin.time, twin.totals, twin.state = self.time, self.totals, self.state.copy()
        twin.sensors, twin.clock, twin.in_view = self.sensors, self.clock, self.in_view
        twin.map_error, twin.parked_at = self.map_error, self.parked_at
        twin.common_error, twin.wall_error = self.common_error, self.wall_error
        return twin

    @property
    def pose(self) -> Pose:
        return Pose._make(self.base())

    def base(self) -> Place:
        """Return the `pose` as compiled code takes it."""
        return self.state.x[0], self.state.x[1], self.state.x[2]

    def is_parked(self) -> bool:
        return self.parked_at is not None

    def sensor(self, frame: str) -> Sensor:
        return self.sensors[frame]

    def own_sensor(self, frame: str) -> Sensor:
        """Return what is known of a sensor, made safe to write into."""
        self.sensors = self.sensors.copy()
        sensor = self.sensors[frame] = self.sensor(frame).copy()
        return sensor

    def values_of(self, frame: str) -> SensorValues:
        return self.sensor(frame).values(self.state)

    def state_of(self, frame: str, value: str) -> int:
        """Return where one of a sensor's values lies in the state."""
        return self.state.start_of(self.sensor(frame).block) + SENSOR_VALUES.index(value)

    def with_sensor(self, observations: Observations, parameters: Parameters) -> "Belief":
        """Return this belief, with room for the sensor of these observations if that is new."""
        if observations.sensor in self.sensors:
            return self
        peers = [it for it in self.sensors.values() if it.is_lidar or not observations.outlines]
        is_further = bool([it for it in peers if it.last.mount != observations.mount])
        belief, sensor = self.copy(), Sensor(observations, is_further)
        belief.sensors = {**self.sensors, observations.sensor: sensor}
        calibration.sensor_group(parameters, sensor).add_to(belief.state)
        belief.state.add_levels(WallDistortion(observations.sensor), [None] * 3)
        if not (sensor.is_lidar or is_further):
            # The two look alike, and a detector is likelier off than a vehicle is lopsided.
            belief.state.fix(belief.state.indices([ODOMETRY])[[CALIBRATION.index("side_offset")]])
        return belief

    def at(self, time: float, odometer: Odometer) -> "Belief":
        """Return a copy for another time, to be placed anew."""
        belief = self.copy()
        belief.time, belief.totals, belief.clock = time, odometer.totals(time), None
        return belief

    def follow_clock(self, earlier: "Belief", odometer: Odometer) -> None:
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
