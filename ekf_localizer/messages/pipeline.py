"""Messages in, poses out: the one path that the node and `replay` both take."""

from __future__ import annotations

from collections import Counter

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import Estimate, ScanResult, State
from ekf_localizer.messages.clock import ClockJump
from ekf_localizer.messages.fields import Message, frame_name
from ekf_localizer.messages.findings import UnusableMessageError
from ekf_localizer.messages.initial_pose import read_initial_pose
from ekf_localizer.messages.intake import Intake
from ekf_localizer.messages.odom_frame import OdomFrame
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.readings import Observations, Odometry, Scan

TOLERANCE_PERIODS = 3
LEAST_TOLERANCE = 0.1  # s
AT_THE_START = 2.0  # s of odometry within which an initial pose tells where the run began


class Pipeline:
    """Has no clock, thread or I/O: the same messages in the same order give the same poses."""

    def __init__(self, landmark_map: LandmarkMap, parameters: Parameters) -> None:
        self.intake = Intake(parameters)
        self.localizer = Localizer(landmark_map, parameters)
        """Replaced when the clock jumps, so do not keep it."""
        self.map_frame = frame_name(parameters.global_frame_id or landmark_map.frame_id)
        self.odom = OdomFrame(self.intake)
        self.estimate: Estimate | None = None
        """The last one that was returned."""
        self._start_pose: tuple[Pose, Floats | None] | None = None
        self._dropped_before_jump: Counter[str] = Counter()

    @property
    def parameters(self) -> Parameters:
        return self.intake.parameters

    @property
    def odom_frame(self) -> str:
        return self.intake.odom_frame

    @property
    def base_frame(self) -> str:
        return self.intake.base_frame

    @property
    def dropped(self) -> Counter[str]:
        """How many messages and observations went unused, by cause."""
        return self.intake.dropped + self._dropped_before_jump + self.localizer.dropped

    def on_odometry(self, message: Message) -> Estimate | None:
        """Return the pose to publish with this message's stamp, if there is one."""
        estimate = None
        for reading in self.intake.on_odometry(message):
            if isinstance(reading, Odometry):
                estimate = self.localizer.add_odometry(reading)
            elif isinstance(reading, ClockJump):
                self._start_anew(reading)
            else:
                self._add_sensed(reading)
        if estimate is None or estimate.stamp != self.intake.odometry_stream.stamp:
            return None
        self.estimate = estimate
        return estimate

    def on_scan(self, message: Message) -> None:
        self._add_sensed(self.intake.on_scan(message))

    def on_observations(self, message: Message) -> None:
        self._add_sensed(self.intake.on_observations(message))

    def on_tf(self, message: Message, static: bool) -> None:
        self.intake.on_tf(message, static)
        if not static:
            self.odom.on_tf(message)

    def on_initial_pose(self, message: Message) -> bool:
        """Return whether the pose was taken. If not, the diagnostics say why."""
        try:
            pose = read_initial_pose(message, self.map_frame)
        except UnusableMessageError as error:
            self.intake.drop(error.finding)
            return False
        if self.intake.clock.elapsed < AT_THE_START:
            self._start_pose = pose
        self.localizer.set_pose(*pose)
        return True

    def take_results(self) -> list[ScanResult]:
        """Return the scans applied since the last call. Any message may release some."""
        return self.localizer.take_results()

    def retune(self, parameters: Parameters) -> None:
        """Take up new values of the tunable parameters."""
        self.localizer.retune(parameters)
        self.intake.parameters = parameters

    def map_to_odom(self, estimate: Estimate) -> Pose | None:
        """Return the odom frame in the map for the newest estimate; None if it must not be sent."""
        if estimate.state is State.LOST or not self.parameters.tf_broadcast:
            return None
        return estimate.pose.compose(self.odom.base_in_odom().inverse())

    def wanted_links(self) -> set[tuple[str, str]] | None:
        """Return the parents and children that matter on /tf; None while any could.

        A node may leave the other messages unread, but should ask again every second or so.
        """
        tree, sensors = self.intake.tree, self.intake.sensor_streams
        joined = all(tree.lookup(self.base_frame, sensor) for sensor in sensors)
        if not (sensors and joined and self.odom.is_sent()):
            return None
        frames = (self.base_frame, self.intake.child_frame, *sensors)
        return {link for frame in frames for link in tree.links_above(frame)}

    def odom_to_base(self) -> Pose:
        """Return the base in the odom frame by the newest odometry, for `publish_odom_tf`."""
        return self.intake.odometry.pose

    @property
    def transform_tolerance(self) -> float:
        """The seconds by which to post-date map → odom."""
        if self.parameters.transform_tolerance is not None:
            return self.parameters.transform_tolerance
        return max(LEAST_TOLERANCE, TOLERANCE_PERIODS * self.intake.odometry_stream.period)

    def _add_sensed(self, reading: Scan | Observations | None) -> None:
        if isinstance(reading, Scan):
            self.localizer.add_scan(reading)
        elif reading is not None:
            self.localizer.add_observations(reading)

    def _start_anew(self, jump: ClockJump) -> None:
        """Begin a restarted run as the first began. If the clock was only set, keep the pose."""
        old = self.localizer
        self._dropped_before_jump += old.dropped
        self.localizer = Localizer(old.landmark_map, self.parameters)
        if jump.restarted:
            if self._start_pose:
                self.localizer.set_pose(*self._start_pose)
        elif self.estimate and old.state in (State.TRACKING, State.DEAD_RECKONING):
            self.localizer.set_pose(self.estimate.pose, self.estimate.covariance)
        else:
            self.localizer.forget_pose()
        self.estimate = None
