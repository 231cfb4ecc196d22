"""Messages in, poses out: the one path that the node and `replay` both take."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable

import numpy as np

from ekf_localizer.errors import InputError
from ekf_localizer.files.user_text import to_number
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.grid import Grid, trace_walls
from ekf_localizer.landmarks.grid_file import MAX_CELLS
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import within_limits
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.localization.results import Estimate, ScanResult, State
from ekf_localizer.messages.clock import ClockJump
from ekf_localizer.messages.fields import (
    Message,
    frame_name,
    planar_pose,
    read_initial_pose,
    tf_links,
)
from ekf_localizer.messages.findings import Finding, UnusableMessageError
from ekf_localizer.messages.intake import Intake, OdomFrame, Reading
from ekf_localizer.messages.memory import (
    Anchor,
    Guess,
    Memory,
    fingerprint,
    still_valid,
    with_calibration,
)
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.parameters.loading import flatten
from ekf_localizer.readings import Gyro, Odometry

TOLERANCE_PERIODS = 3
LEAST_TOLERANCE = 0.1  # s
AT_THE_START = 2.0  # s of odometry within which an initial pose tells where the run began

Event = Reading | Gyro | ClockJump


class Pipeline:
    """Has no clock, thread or I/O: the same messages in the same order give the same poses."""

    def __init__(self, landmark_map: LandmarkMap, parameters: Parameters) -> None:
        """On an empty map, it only listens until `change_map`."""
        self.intake = Intake(parameters)
        self.localizer = Localizer(landmark_map, parameters)
        """Replaced on a new map and when the clock jumps, so do not keep it."""
        self._has_map = bool(landmark_map)
        self.odom = OdomFrame(self.intake)
        self.estimate: Estimate | None = None
        """The last one that was returned."""
        self.wants_velocity = False
        self.watch: Callable[[Event], None] | None = None
        """Is shown all that passes the checks, also on an empty map."""
        start = parameters.initial_pose
        self._given = Guess(Pose(start.x, start.y, start.yaw))
        self._first = Memory({}, self._given if parameters.set_initial_pose else None)
        self._calibration, self._guess = self._first
        self._is_guess_due = False
        self._dropped_before: Counter[str] = Counter()

    @property
    def landmark_map(self) -> LandmarkMap:
        return self.localizer.landmark_map

    @property
    def map_frame(self) -> str:
        return frame_name(self.parameters.global_frame_id or self.landmark_map.frame_id)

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
        return self.intake.dropped + self._dropped_before + self.localizer.dropped

    def on_odometry(self, message: Message) -> Estimate | None:
        """Return the pose to publish with this message's stamp, if there is one."""
        return self._advance(self.intake.on_odometry(message))

    def on_scan(self, message: Message) -> None:
        self._add(self.intake.on_scan(message))

    def on_observations(self, message: Message) -> None:
        self._add(self.intake.on_observations(message))

    def on_imu(self, message: Message) -> None:
        self._add(self.intake.on_imu(message))

    def on_tf(self, message: Message, static: bool = False) -> Estimate | None:
        """Where TF is the odometry, return the pose to publish with the stamp of odom → base."""
        links = tf_links(message)
        readings = self.intake.on_tf(links, static)
        if not static:
            self.odom.on_tf(links)
        return self._advance(readings) if readings else None

    def on_initial_pose(self, message: Message) -> bool:
        """Return whether the pose was taken. If not, the diagnostics say why."""
        try:
            pose = read_initial_pose(message, self.map_frame)
        except UnusableMessageError as error:
            self.intake.drop(error.finding)
            return False
        self._guess, self._is_guess_due = Guess(*pose), False
        if self.intake.clock.elapsed < AT_THE_START:
            self._first = self._first._replace(guess=self._guess)
        self.localizer.set_pose(*pose)
        return True

    def map_in(self, grid: Message) -> LandmarkMap | None:
        """Return the map to change to, if this grid is wanted, usable and another than now."""
        if self.parameters.first_map_only and self.landmark_map:
            return None
        try:
            landmark_map = read_grid(grid, self.parameters.map_topic)
        except InputError as error:
            self.intake.drop(Finding("unusable map", f"{error} It is refused."))
            return None
        return None if fingerprint(landmark_map) == fingerprint(self.landmark_map) else landmark_map

    def forget_pose(self) -> None:
        self._guess = None
        self.localizer.forget_pose()

    def memory(self) -> Memory:
        """Return what another localizer needs to carry on from here."""
        learnt = {
            name: value
            for name, (value, _, determined) in self.localizer.learnt().items()
            if determined and math.isfinite(value)
        }
        return Memory({**self._calibration, **learnt}, self._guess)

    def restore(self, saved: Memory) -> None:
        """Begin with what an earlier run saved. A pose that has come as a message is newer."""
        was_told = self._guess is not None and self._guess is not self._given
        self._first = saved._replace(guess=self._guess if was_told else saved.guess or self._guess)
        self._resume(self.landmark_map, self._first)

    def change_map(self, landmark_map: LandmarkMap) -> None:
        """Go on in another map, with the calibration, and with the pose as a guess."""
        self._resume(landmark_map, self.memory())

    def take_results(self) -> list[ScanResult]:
        """Return the scans applied since the last call. Any message may release some."""
        return self.localizer.take_results()

    def retune(self, parameters: Parameters) -> None:
        """Take up new values of the tunable parameters."""
        before, after = flatten(self.parameters), flatten(parameters)
        self._calibration = still_valid(self._calibration, before, after)
        self.localizer.retune(with_calibration(parameters, self._calibration))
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
        tree, sensors = self.intake.tree, self.intake.sensor_frames
        joined = all(tree.lookup(self.base_frame, sensor) for sensor in sensors)
        if not (self.intake.sensor_streams and joined and self.odom.is_sent()):
            return None
        frames = (self.base_frame, self.intake.child_frame, *sensors)
        return {link for frame in frames for link in tree.links_above(frame)}

    @property
    def transform_tolerance(self) -> float:
        """The seconds by which to post-date map → odom."""
        if self.parameters.transform_tolerance is not None:
            return self.parameters.transform_tolerance
        return max(LEAST_TOLERANCE, TOLERANCE_PERIODS * self.intake.odometry_stream.period)

    def _advance(self, readings: list[Reading | ClockJump]) -> Estimate | None:
        estimate = None
        for reading in readings:
            estimate = self._add(reading) or estimate
        if estimate is None or estimate.stamp != self.intake.odometry_stream.stamp:
            return None
        self.estimate, is_lost = estimate, estimate.state is State.LOST
        anchor = self._anchor(estimate.stamp)
        self._guess = None if is_lost else Guess(estimate.pose, estimate.covariance, anchor)
        return estimate

    def _add(self, event: Event | None) -> Estimate | None:
        if self.watch and event is not None:
            self.watch(event)
        if not self._has_map:
            return None
        if isinstance(event, Odometry):
            return self._add_odometry(event)
        if isinstance(event, ClockJump):
            # A restarted run begins as the first began. If the clock was only set, it goes on.
            calibration, guess = self._first if event.restarted else self.memory()
            guess = guess and guess._replace(anchor=None)
            self._resume(self.landmark_map, Memory(calibration, guess))
        elif event is not None:
            self.localizer.add(event)
        return None

    def _add_odometry(self, odometry: Odometry) -> Estimate | None:
        if self._is_guess_due and self._guess:
            if odometry is not self.intake.odometry.newest:  # Only its pose is at hand.
                return None
            self.localizer.set_pose(*self._guess.at(self._anchor(odometry.stamp)))
        self._is_guess_due = False
        return self.localizer.add_odometry(odometry, self.wants_velocity)

    def _anchor(self, stamp: float) -> Anchor:
        return Anchor(stamp, self.intake.odometry.pose, self.intake.odometry_is_tf)

    def _resume(self, landmark_map: LandmarkMap, memory: Memory) -> None:
        localizer = Localizer(landmark_map, with_calibration(self.parameters, memory.calibration))
        self._dropped_before += self.localizer.dropped
        self.localizer, self.estimate, self._has_map = localizer, None, bool(landmark_map)
        self._calibration, self._guess = memory
        self._is_guess_due = bool(memory.guess and memory.guess.anchor)
        if memory.guess:
            localizer.set_pose(memory.guess.pose, memory.guess.covariance)
        else:
            localizer.forget_pose()


def read_grid(message: Message, topic: str) -> LandmarkMap:
    """Return the grid's walls, or raise an `InputError` that names the topic and the cause."""
    try:
        walls = within_limits(trace_walls(_checked_grid(message)))
    except InputError as error:
        raise InputError(f"The grid on '{topic}': {error}") from error
    return LandmarkMap([], frame_name(message.header.frame_id) or "map", walls)


def _checked_grid(message: Message) -> Grid:
    info, count = message.info, len(message.data)
    if not 0 < count == info.width * info.height <= MAX_CELLS:
        raise InputError(
            f"has {count:,} values for {info.width:,} by {info.height:,} cells. "
            f"Send one for each cell, and at most {MAX_CELLS:,}."
        )
    origin = planar_pose(info.origin.position, info.origin.orientation)
    if origin is None:
        raise InputError("its origin is not finite, or has a zero quaternion. Send a valid pose.")
    # As text, the 32 bits of the message give back the number that the file had.
    resolution = to_number("resolution", str(np.float32(info.resolution)), 1e-3, 10, "m")
    cells = np.asarray(message.data, np.int8).reshape(info.height, info.width)
    return Grid(cells, resolution, origin)
