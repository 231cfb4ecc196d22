"""Simulated drives with one fault each, for the tests and for the ablation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from operator import itemgetter
from types import SimpleNamespace

import numpy as np

from benchmarks.recoveries import Reading, estimates
from ekf_localizer.geometry import Pose
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.localizer import Localizer
from ekf_localizer.messages.fields import Message, stamp_of
from ekf_localizer.messages.intake import Intake
from ekf_localizer.parameters.definitions import InitialPose, Parameters, SensorErrors
from ekf_localizer.readings import Observations, Odometry, Scan
from ekf_localizer.replay.run import Recorder, Run, Truth
from ekf_localizer.simulation import layout
from ekf_localizer.simulation.catalogue import make_scenario
from ekf_localizer.simulation.messages import MessageMaker, Sent
from ekf_localizer.simulation.route import Manoeuvre, Route
from ekf_localizer.simulation.scenario import Scenario
from ekf_localizer.simulation.sensors import Lidar, Odometer
from ekf_localizer.simulation.site import Site

MAKER = MessageMaker(lambda _: SimpleNamespace, np.float32)
TOP_SPEED = 1.5  # m/s, reached in one second
ROUND_THE_POST = 3.0  # m


@dataclass(frozen=True)
class Fault:
    """Times count from the start. The initial pose is given, and by default nothing else."""

    scenario: Scenario
    wheels: Callable[[float, Odometry], Odometry] = lambda _, odometry: odometry
    """What the wheels report at a time, in both the pose and the twist."""
    scans: Callable[[float, Scan], Iterable[Reading]] = lambda _, scan: [scan]
    """What takes the place of each scan, once it has been read."""
    messages: Callable[[list[Sent]], Iterable[Sent]] = list
    settings: dict[str, object] = field(default_factory=dict)
    other_map: LandmarkMap | None = None
    since: float = 2.0
    """When the scoring begins."""

    @property
    def map(self) -> LandmarkMap:
        return self.other_map or self.scenario.landmark_map

    @property
    def parameters(self) -> Parameters:
        start = InitialPose(*self.scenario.initial_pose)
        return Parameters(set_initial_pose=True, initial_pose=start, **self.settings)

    @property
    def truth(self) -> Truth:
        stamps = self.scenario.start_stamp + np.arange(self.since, self.scenario.duration, 0.05)
        return Truth(stamps, self.scenario.truth(stamps))

    def readings(self) -> list[Reading]:
        """Return what the node would make of the messages."""
        start, intake, readings = self.scenario.start_stamp, Intake(self.parameters), []
        arrivals = (
            (at, self.wheels(at - start, reading) if isinstance(reading, Odometry) else reading)
            for at, reading in self.scenario.arrivals()
        )
        stream = self.messages(list(MAKER.stream(self.scenario, arrivals)))
        for at, topic, message in sorted(stream, key=itemgetter(0)):
            if topic == "tf_static":
                intake.on_tf(message, static=True)
            elif topic == "odom":
                readings += intake.on_odometry(message)
            elif topic == "scan" and (scan := intake.on_scan(message)):
                readings += self.scans(at - start, scan)
        return readings


def localize(localizer: Localizer, readings: Iterable[Reading], truth: Truth) -> Run:
    recorder = Recorder(localizer.landmark_map)
    for reading in readings:
        for estimate in estimates(localizer, [reading]):
            recorder.add_odometry(reading, estimate.state, estimate)
    return recorder.finish(truth)


def robot(*manoeuvres: Manoeuvre, site: str = "yard", **changes: object) -> Scenario:
    """Return a differential drive that stops once, unless it has other manoeuvres to make."""
    scenario, manoeuvres = make_scenario(site, seed=1), manoeuvres or (Manoeuvre(4.0, 1.5),)
    route = replace(
        scenario.route, top_speed=TOP_SPEED, acceleration=TOP_SPEED, manoeuvres=manoeuvres
    )
    usual = {"route": route, "duration": 14.0, "wheelbase": 0.0, "odometer": Odometer(rate=25.0)}
    return replace(scenario, **usual | changes)


def clean() -> Fault:
    return Fault(robot())


def _each(topic: str, spoil: Callable[[int, Message], None]) -> Callable[[list[Sent]], list[Sent]]:
    def spoil_all(stream: list[Sent]) -> list[Sent]:
        for index, message in enumerate([sent.message for sent in stream if sent.topic == topic]):
            spoil(index, message)
        return stream

    return spoil_all


def _restamp(message: Message, stamp: float) -> None:
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(round(stamp * 1e9), 10**9)


def smoothed_twist() -> Fault:
    """The twist is the mean of the last ten, as ros2_control has it by default."""
    twists = []

    def smooth(_: int, message: Message) -> None:
        twist = message.twist.twist
        twists.append((twist.linear.x, twist.angular.z))
        twist.linear.x, twist.angular.z = np.mean(twists[-10:], axis=0).tolist()

    return Fault(robot(), messages=_each("odom", smooth))


def wrong_twist() -> Fault:
    """The twist has a step's distance for its speed, and no yaw rate."""

    def botch(_: int, message: Message) -> None:
        message.twist.twist.linear.x /= 25
        message.twist.twist.angular.z = 0.0

    return Fault(robot(), messages=_each("odom", botch))


def bunched_stamps() -> Fault:
    """Odometry is stamped on arrival, and arrives in pairs 1 ms apart."""

    def bunch(stream: list[Sent]) -> list[Sent]:
        odometry = [sent for sent in stream if sent.topic == "odom"]
        odometry[1::2] = [sent._replace(arrival=sent.arrival + 0.009) for sent in odometry[1::2]]
        for arrival, _, message in odometry:
            _restamp(message, arrival)
        return [sent for sent in stream if sent.topic != "odom"] + odometry

    return Fault(robot(odometer=Odometer(rate=100.0)), messages=bunch)


def slow_pose() -> Fault:
    """Odometry is published at 50 Hz, and its pose is updated at 10 Hz."""
    poses = []

    def hold(index: int, message: Message) -> None:
        poses.append(message.pose)
        message.pose = poses[index - index % 5]

    return Fault(robot(odometer=Odometer(rate=50.0)), messages=_each("odom", hold))


def pushed() -> Fault:
    """Between two stops it is moved for 5 s, while the odometry reads exactly zero."""
    scenario = robot(Manoeuvre(4.0, 2.0), Manoeuvre(11.0, 2.0), duration=16.0)
    route = replace(scenario.route, top_speed=0.4, acceleration=0.4)
    return Fault(
        replace(scenario, route=route),
        lambda time, odometry: Odometry(odometry.stamp, 0.0, 0.0) if 5 < time < 13 else odometry,
    )


def stuck() -> Fault:
    """The wheels spin at up to 0.6 m/s for 5 s, while the vehicle stands."""

    def spin(time: float, odometry: Odometry) -> Odometry:
        spinning = float(np.interp(time, (5.0, 5.5, 9.5, 10.0), (0.0, 0.6, 0.6, 0.0)))
        return odometry._replace(speed=odometry.speed + spinning)

    return Fault(robot(Manoeuvre(4.0, 6.5)), spin)


def gyro_at_rest() -> Fault:
    """The vehicle never moves, and its yaw rate is a gyro's, with bias and noise."""
    scenario, random = robot(), np.random.default_rng(0)
    route = replace(scenario.route, departure=scenario.duration, manoeuvres=())
    return Fault(
        replace(scenario, route=route),
        lambda _, odometry: odometry._replace(yaw_rate=random.normal(0.015, 0.01)),
    )


def sideways() -> Fault:
    """It drives to its left, with scans that are stamped 60 ms late."""
    scenario = robot(crab=math.pi / 2).with_lidar(latency=0.06)
    return Fault(scenario, settings={"trusted_clock": "odometry"}, since=7.0)


def round_one_post() -> Fault:
    """Nothing says how far round the only landmark the vehicle has come."""
    route = Route(layout.winding_loop(ROUND_THE_POST, ROUND_THE_POST, 0, np.random.default_rng(0)))
    site = Site(layout.numbered(layout.poles([(0.0, 0.0)], 0.04, True)))
    return Fault(replace(robot(), site=site, route=route, duration=30.0))


def scan_latency(trusted_clock: str = "unknown") -> Fault:
    """With a trusted clock, it is scored once the first stop has shown the latency."""
    since = 2.0 if trusted_clock == "unknown" else 7.0
    scenario = robot().with_lidar(latency=0.06)
    return Fault(scenario, settings={"trusted_clock": trusted_clock}, since=since)


def odometry_lag(trusted_clock: str = "unknown") -> Fault:
    """Odometry is stamped and sent 40 ms after the motion that it reports."""

    def delay(stream: list[Sent]) -> Iterable[Sent]:
        for arrival, topic, message in stream:
            if topic == "odom":
                _restamp(message, arrival := arrival + 0.04)
            yield Sent(arrival, topic, message)

    return replace(scan_latency(trusted_clock), scenario=robot(), messages=delay)


def stamped_at_the_end() -> Fault:
    return Fault(robot().with_lidar(latency=0.1))


def stored_latency(latency: float, trusted_clock: str = "unknown") -> Fault:
    scenario = robot().with_lidar(latency=latency, delay=max(latency - 0.1, 0.0))
    sensors = {"laser": SensorErrors(latency=latency)}
    return Fault(scenario, settings={"sensors": sensors, "trusted_clock": trusted_clock})


def untimed_sweep() -> Fault:
    """A spinning lidar gives a `time_increment` of 0."""
    return Fault(
        robot(),
        scans=lambda _, scan: [replace(scan, time_increment=0.0)],
        settings={"trusted_clock": "odometry"},
        since=7.0,
    )


def clock_step() -> Fault:
    """At 8 s, under way, the lidar's clock steps by 40 ms."""

    def step(index: int, message: Message) -> None:
        _restamp(message, stamp_of(message) + 0.04 * (index >= 80))

    return Fault(robot(), messages=_each("scan", step))


def _crooked(frame: str, error: Pose) -> Callable[[float, Scan], list[Reading]]:
    return lambda _, scan: [
        replace(scan, mount=scan.mount.compose(error)) if scan.sensor == frame else scan
    ]


def crooked_mount() -> Fault:
    """TF is off by 3 and 2 cm, and 1.5°. It is scored once the vehicle has driven a little."""
    return Fault(robot(), scans=_crooked("laser", Pose(0.03, -0.02, math.radians(1.5))), since=4.0)


def crooked_second_lidar() -> Fault:
    lidars = Lidar(), Lidar("rear", Pose(-0.4, -0.1, math.pi), rate=7.0)
    return Fault(robot(lidars=lidars), scans=_crooked("rear", Pose(0.02, 0.0, math.radians(1))))


def frozen_scan() -> Fault:
    """From 8 to 12 s the driver repeats one scan under fresh stamps."""
    scans = []

    def freeze(time: float, scan: Scan) -> list[Reading]:
        scans.append(replace(scans[-1], stamp=scan.stamp) if 8 < time < 12 else scan)
        return scans[-1:]

    return Fault(robot(), scans=freeze)


def hidden_in_a_crowd(reading: float) -> Fault:
    """A load hides the rear 60 % of the beams, which read this. `laser_min_range` is 0.5 m."""

    def hide(_: int, message: Message) -> None:
        message.ranges[:216] = message.ranges[-216:] = reading

    scenario, settings = robot(site="crowd"), {"laser_min_range": 0.5}
    return Fault(scenario, messages=_each("scan", hide), settings=settings)


def second_echoes() -> Fault:
    """Each scan is followed by one in a frame of its own, with returns only behind edges."""

    def echo(_: float, scan: Scan) -> list[Reading]:
        behind = np.roll(scan.ranges, 1)
        ranges = np.where(behind > scan.ranges + 0.5, behind, np.nan)
        intensities = np.roll(scan.intensities, 1) / 2
        return [scan, replace(scan, sensor="echo", ranges=ranges, intensities=intensities)]

    return Fault(robot(), scans=echo)


def empty_bins() -> Fault:
    """The scan has three bins for each beam, as when a cloud is cut too finely."""

    def spread(_: int, message: Message) -> None:
        ranges, intensities = np.full((2, 3 * len(message.ranges) - 2), [[np.inf], [0.0]], "f4")
        ranges[::3], intensities[::3] = message.ranges, message.intensities
        message.ranges, message.intensities = ranges, intensities
        message.angle_increment /= 3
        message.time_increment /= 3

    return Fault(robot(), messages=_each("scan", spread))


def tape_measured_map() -> Fault:
    """The map's coordinates are 3 cm off, and it gives no `std`."""
    scenario = robot(map_error=0.03)
    unstated = (landmark._replace(std=None) for landmark in scenario.landmark_map.landmarks)
    return Fault(scenario, other_map=LandmarkMap(unstated))


def noisy_detector() -> Fault:
    """Sightings with no ids, 40 times noisier than nominal: 0.8 m and 0.24 rad, among six posts."""
    places = [(-11.0, -7.0), (1.0, -9.0), (12.0, -6.0), (10.0, 8.0), (0.0, 1.0), (-10.0, 7.0)]
    site = Site(layout.numbered(layout.poles(places, 0.1, False)))
    scenario, random = replace(robot(duration=40.0), site=site), np.random.default_rng(0)

    def sight(_: float, scan: Scan) -> list[Reading]:
        points = scenario.pose_at(scan.stamp).inverse().transform(np.array(places))
        seen = Observations.from_points(scan.stamp, points)
        ranges, bearings = random.normal(seen.ranges, 0.8), random.normal(seen.bearings, 0.24)
        return [seen.revised(seen.mount, ranges, bearings)]

    return Fault(scenario.with_lidar(beams=8, spinning=False), scans=sight, since=10.0)


def paused(start: float, seconds: float, *manoeuvres: Manoeuvre) -> Fault:
    """The node hears nothing for so long, and is scored from then on."""
    scenario, end = robot(*manoeuvres, duration=start + seconds + 3.0), start + seconds
    first = scenario.start_stamp
    return Fault(
        scenario,
        messages=lambda stream: [sent for sent in stream if not start < sent.arrival - first < end],
        since=end,
    )
