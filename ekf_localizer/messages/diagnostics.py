"""How the pipeline is doing and what to do about it, for the log, /diagnostics and summaries."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import Pose
from ekf_localizer.localization.results import REPEATED_SCAN, UNKNOWN_ID, Learnt, State, Statistics
from ekf_localizer.messages.clock import Stream
from ekf_localizer.messages.findings import Finding, Level, notes_as_findings, ranked
from ekf_localizer.messages.intake import USUAL_BASES, Intake
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.motion import bicycle
from ekf_localizer.parameters.definitions import Parameters, sensor_key
from ekf_localizer.readings import Observations

GRACE = 3.0  # s after the start in which inputs may still be connecting
SILENT_AFTER = 2.0  # s, or this many periods of a slow input:
SILENT_PERIODS = 5
DROPS_LINGER = 10.0  # s for which a dropped message stays a finding
HARMLESS_DROPS = 0.02  # of the sparsest input's messages; every bag begins in the middle of things
INCONSISTENT_NIS = 3.0  # for each degree of freedom; 1 is expected
MOST_NAMED = 10  # landmarks in one finding

FEWEST_REPEATS = 3  # scans
REPEATING = (
    "A sensor repeats its scans, and the repeats are left out. Its driver may have frozen, or two "
    "nodes relay one topic. Restart the driver, and check its link."
)

PLAIN = 4.0  # standard deviations
# An installation that is off by less than these does no harm.
MOUNT_ERRORS = np.array([0.01, 0.01, math.radians(0.2)])
TIMING_ERROR, HARMFUL_LATENCY = 0.02, 0.05  # s
MAP_ERROR = 0.012  # m

CROOKED_MOUNT = 0.03  # m by which one that is off tends to be so
VEHICLE_OFFSETS = ("axle_offset", "side_offset", "crab")
SENSOR_OFFSETS = ("forward_offset", "sideways_offset", "yaw_offset")
SELDOM = ("cornering_loss", "speed_bias")
"""Most vehicles have none, and a short drive cannot tell them from a side offset."""

# What each state means, and what to do unless the localizer has something more exact to say.
STATE_MEANINGS = {
    State.SEARCHING: (
        "No pose is published, because none is known yet.",
        "Drive to where more of the map is in view, or give an initial pose.",
    ),
    State.DEAD_RECKONING: (
        "Nothing in the map has confirmed the pose lately, so it drifts with the odometry.",
        "If this lasts, add landmarks here.",
    ),
    State.LOST: (
        "What is seen contradicts the pose, or it has drifted too far, so map → odom is withheld.",
        "Check that the map is this site's, or give an initial pose.",
    ),
}


class Report(NamedTuple):
    findings: list[Finding]
    """The gravest first."""
    values: dict[str, str]

    @property
    def level(self) -> Level:
        return self.findings[0].level if self.findings else Level.OK


class Diagnostics:
    """Ask for a report about once a second. Ages are as coarse as that."""

    def __init__(self, pipeline: Pipeline, live: bool = True) -> None:
        """Without `live`, silence and odom → base are of no concern, as at the end of a bag."""
        self._pipeline = pipeline
        self._live = live
        self._start: float | None = None
        self._heard: dict[Stream, tuple[int, float]] = {}
        self._dropped: Counter[str] = Counter()
        self._dropped_at: dict[str, float] = {}

    def report(self, now: float = 0.0, moved: Mapping[int, float] = {}) -> Report:
        """`now` is in seconds on a steady clock, which runs even if simulated time does not.

        `moved` adds, by id, the distances of landmarks that only a whole run shows to be so.
        """
        if self._start is None:
            self._start = now
        ages = self._ages(now)
        findings = [*self._drop_findings(now), *self._result_findings(moved)]
        if not self._live or now - self._start >= GRACE:
            findings[:0] = [*input_findings(self._pipeline.intake), *self._live_findings(ages)]
        return Report(ranked(findings), self._values(ages))

    def _ages(self, now: float) -> dict[Stream, float]:
        """Return the seconds since each input was last heard."""
        intake = self._pipeline.intake
        for stream in (intake.odometry_stream, *intake.sensor_streams.values()):
            if stream.count > self._heard.get(stream, (0, now))[0]:
                self._heard[stream] = stream.count, now
        return {stream: now - then for stream, (_, then) in self._heard.items()}

    def _live_findings(self, ages: dict[Stream, float]) -> Iterator[Finding]:
        pipeline = self._pipeline
        if not pipeline.landmark_map:
            yield Finding(
                "no map",
                f"No usable grid has come on '{pipeline.parameters.map_topic}'. Activate the map "
                "server, launch with map:=FILE, or set map_file.",
                Level.ERROR,
            )
        for stream, age in ages.items():
            if age > max(SILENT_AFTER, SILENT_PERIODS * stream.period):
                yield Finding(
                    f"{stream.name} is silent",
                    f"Nothing has come from '{stream.name}' for {age:.0f} s. Check its driver.",
                    Level.ERROR if stream is pipeline.intake.odometry_stream else Level.WARN,
                )
        wanted = pipeline.parameters.tf_broadcast and not pipeline.parameters.publish_odom_tf
        if (
            self._live
            and wanted
            and pipeline.intake.odometry.newest
            and not pipeline.odom.is_sent()
        ):
            yield no_odom_to_base(pipeline.intake)

    def _drop_findings(self, now: float) -> Iterator[Finding]:
        dropped = self._pipeline.dropped
        self._dropped_at.update(dict.fromkeys(dropped - self._dropped, now))
        self._dropped = dropped
        for finding in drop_findings(self._pipeline.intake, dropped):
            if now - self._dropped_at[finding.cause] <= DROPS_LINGER:
                yield finding._replace(level=Level.WARN) if self._live else finding

    def _result_findings(self, moved: Mapping[int, float]) -> Iterator[Finding]:
        localizer = self._pipeline.localizer
        state, statistics = localizer.state, localizer.statistics()
        notes = [f"{note.rstrip('.')}." for note in statistics.notes]
        # That a bag ends out of sight of the map is no fault.
        if state in STATE_MEANINGS and (self._live or state is not State.DEAD_RECKONING):
            meaning, remedy = STATE_MEANINGS[state]
            level = Level.ERROR if state is State.LOST else Level.WARN
            yield Finding(state.value, " ".join([meaning, *(notes or [remedy])]), level)
        else:
            yield from notes_as_findings(notes)
        if state in (State.SEARCHING, State.LOST) and localizer.dropped[UNKNOWN_ID]:
            yield Finding(
                UNKNOWN_ID,
                f"{localizer.dropped[UNKNOWN_ID]:,} sightings have ids that are not in the map. "
                "Give each landmark the id that the detector reports, or have it send -1.",
            )
        if statistics.gyro_fault:
            yield Finding("gyro", statistics.gyro_fault)
        if statistics.nis_per_dof > INCONSISTENT_NIS:
            yield Finding(
                "inconsistent innovations",
                f"Sightings scatter {math.sqrt(statistics.nis_per_dof):.1f} times as far as "
                "expected. Check the map and the mount, and run `ekf-localizer calibrate`.",
            )
        if state in (State.TRACKING, State.DEAD_RECKONING):
            yield from installation_findings(self._pipeline, statistics)
        if moved := {**statistics.moved, **moved}:
            named = [f"{self._name(key)} by {far:.2f} m" for key, far in moved.items()]
            yield Finding(
                "landmarks moved",
                f"These landmarks seem moved: {_first_few(named)}. Put them back, or mend the map "
                "with `ekf-localizer survey --map`.",
            )
        if statistics.missing:
            yield Finding(
                "landmarks missing",
                "These landmarks are not seen where they should be: "
                f"{_first_few([self._name(key) for key in statistics.missing])}. "
                "Clear the view of them, or take them out of the map.",
            )

    def _name(self, landmark_id: int) -> str:
        landmark_map = self._pipeline.landmark_map
        name = landmark_map.landmarks[landmark_map.index_of_id[landmark_id]].name
        return f"{landmark_id} ({name})" if name else str(landmark_id)

    def _values(self, ages: dict[Stream, float]) -> dict[str, str]:
        pipeline = self._pipeline
        statistics = pipeline.localizer.statistics()
        values = {"state": pipeline.localizer.state.value}
        for stream, age in ages.items():
            values[f"{stream.name} rate (Hz)"] = f"{stream.rate:.1f}"
            values[f"{stream.name} age (s)"] = f"{age:.1f}"
        values["match rate"] = f"{statistics.match_rate:.2f}"
        values["NIS per degree of freedom"] = f"{statistics.nis_per_dof:.2f}"
        if pipeline.estimate:
            xx, yy, yaw_variance = pipeline.estimate.covariance.diagonal().tolist()
            values["position std (m)"] = f"{math.sqrt(xx + yy):.4f}"
            values["yaw std (rad)"] = f"{math.sqrt(yaw_variance):.4f}"
        for name, (value, std, determined) in pipeline.localizer.learnt().items():
            values[name] = f"{value:.4g} ± {std:.2g}{'' if determined else ' (not determined)'}"
        values["clock jumps"] = str(pipeline.intake.clock_jumps)
        return values | {f"dropped: {cause}": str(n) for cause, n in pipeline.dropped.items()}


def _first_few(names: list[str]) -> str:
    rest = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def drop_findings(intake: Intake, dropped: Mapping[str, int]) -> Iterator[Finding]:
    """Yield one for each cause in `dropped` that the user can mend. A few drops are only a note."""
    streams = intake.odometry_stream, *intake.sensor_streams.values()
    harmless = HARMLESS_DROPS * min(stream.count for stream in streams)
    for cause, count in dropped.items():
        if cause == REPEATED_SCAN and count >= FEWEST_REPEATS:
            yield Finding(cause, f"{REPEATING} ({count:,} dropped)")
        elif finding := intake.drop_findings.get(cause):
            level = Level.WARN if count > harmless else Level.OK
            yield Finding(cause, f"{finding.message} ({count:,} dropped)", level)


def no_odom_to_base(intake: Intake) -> Finding:
    return Finding(
        "no odom → base",
        f"Nothing sends {intake.odom_frame} → {intake.base_frame} on /tf, so the robot is not "
        "joined to the map. Have the odometry's driver send it, or set publish_odom_tf to true.",
    )


def input_findings(intake: Intake) -> Iterator[Finding]:
    """Yield what is wrong now. The messages that were dropped are in `drop_findings`."""
    yield from _missing_inputs(intake)
    yield from intake.odometry.twist_check.findings()
    for sensor, stream in intake.sensor_streams.items():
        if (offset := stream.clock_offset) is not None:
            yield Finding(
                f"{sensor} on another clock",
                f"The stamps of '{sensor}' are {abs(offset):.3f} s "
                f"{'ahead of' if offset > 0 else 'behind'} the odometry's. Synchronize the "
                "computers' clocks, and give every node the same use_sim_time.",
                Level.ERROR,
            )
        for frame in intake.tree.disputed(sensor):
            yield Finding(
                f"two transforms for {frame}",
                f"/tf and /tf_static give '{frame}' different transforms, and /tf is followed. "
                "Stop the publisher that is wrong.",
            )


def _missing_inputs(intake: Intake) -> Iterator[Finding]:
    parameters = intake.parameters
    if not intake.odometry_stream.count:
        base = intake.base_frame or " or ".join(USUAL_BASES)
        yield Finding(
            "no odometry",
            "No odometry has come, so no pose is published. Publish nav_msgs/Odometry on "
            f"odom_topic '{parameters.odom_topic}', or {intake.odom_frame or 'odom'} → {base} on "
            "/tf. For other frames, set odom_frame_id and base_frame_id.",
            Level.ERROR,
        )
    if not intake.sensor_streams:
        yield Finding(
            "no scans",
            f"No scan has come on {', '.join(map(repr, parameters.scan_topics))}, and no cloud on "
            "'landmark_observations'. Start the lidar's driver, or set scan_topic.",
            Level.ERROR,
        )


def installation_findings(pipeline: Pipeline, statistics: Statistics) -> Iterator[Finding]:
    learnt, parameters = pipeline.localizer.learnt(), pipeline.parameters
    if statistics.odometry_covariance is None or not statistics.latest:
        return
    first = next(iter(statistics.latest.values()))
    base, stds = _seeming_base(learnt, statistics.odometry_covariance, first.mount, parameters)
    for frame, seen in statistics.latest.items():
        prefix = f"sensors.{sensor_key(frame)}."
        own = {name.removeprefix(prefix): value for name, value in learnt.items()}
        yield from _mount_findings(seen, own, base, stds, pipeline)
        yield from _timing_findings(seen, own, parameters)
    stated = np.sqrt(pipeline.landmark_map.variances.sum() / max(len(pipeline.landmark_map), 1))
    if statistics.map_error > max(MAP_ERROR, stated):
        yield Finding(
            "inexact map",
            f"The landmarks stand about {100 * statistics.map_error:.1f} cm from where the map has "
            "them, beyond any `std` that it states. Survey the site, or give each a `std` of "
            f"{statistics.map_error:.3f}{' more' * bool(stated)}.",
        )


def _seeming_base(
    learnt: Mapping[str, Learnt], covariance: Floats, mount: Pose, parameters: Parameters
) -> tuple[Pose, Floats]:
    """Return where the first sensor's mount puts the base, in the frame that the wheels move.

    A vehicle that seems to crab, or to turn about another point, has that mount elsewhere than TF
    says. The result is the origin unless that is plain. Also return its standard deviations.
    """
    names, priors = bicycle.CALIBRATION, bicycle.priors(parameters)
    mean = np.array([learnt.get(f"odometry.{name}", (0.0,))[0] for name in names])
    for index in map(names.index, SELDOM):
        if mean[index] ** 2 < (PLAIN / 2) ** 2 * covariance[index, index]:
            gain = covariance[index] / covariance[index, index]
            mean, covariance = (
                mean - gain * mean[index],
                covariance - np.outer(gain, covariance[index]),
            )
    indices = list(map(names.index, VEHICLE_OFFSETS))
    (ahead, left, crab), variances = mean[indices], covariance.diagonal()[indices]
    ahead -= parameters.rear_axle_offset
    if not _is_plain(np.array([ahead, left, crab]), np.sqrt(variances)):
        return Pose(), np.zeros(3)
    # What the drive has not shown of the side offset goes by the prior of a mount, not a vehicle's.
    shown = max(1 / variances[1] - priors["side_offset"].std ** -2, 0.0)
    pull = left / variances[1] + crab * (mount.x + ahead) / CROOKED_MOUNT**2
    variances[1] = 1 / (shown + CROOKED_MOUNT**-2)
    return Pose(-ahead, -pull * variances[1], crab).inverse(), np.sqrt(variances)


def _mount_findings(
    seen: Observations, own: Mapping[str, Learnt], base: Pose, stds: Floats, pipeline: Pipeline
) -> Iterator[Finding]:
    offsets, own_stds = np.transpose([own.get(name, (0.0, 0.0))[:2] for name in SENSOR_OFFSETS])
    mount, stds = base.compose(Pose(*(offsets + seen.mount))), np.hypot(stds, own_stds)
    ahead, left, turn = error = np.array(mount.relative_to(seen.mount))
    if not (_is_plain(error, stds) or (any(base) and not offsets.any())):
        return
    otherwise = (
        " If TF is right, the vehicle itself crabs or turns about another point: set "
        "rear_axle_offset, or load what `ekf-localizer calibrate` writes."
    )
    is_known = pipeline.parameters.odometry.crab is not None and any(base)
    yield Finding(
        f"{seen.sensor} mount",
        f"The mount of '{seen.sensor}' is {100 * math.hypot(ahead, left):.1f} cm and "
        f"{abs(math.degrees(turn)):.2f}° from where TF has it. In '{pipeline.base_frame}', enter "
        f"x {mount.x:.4f} m, y {mount.y:.4f} m, yaw {mount.yaw:.5f} rad "
        f"({math.degrees(mount.yaw):.2f}°). That is good to {1000 * stds[:2].max():.0f} mm and "
        f"{math.degrees(stds[2]):.1g}°.{otherwise * any(base)}",
        Level.OK if is_known else Level.WARN,
    )


def _timing_findings(
    seen: Observations, own: Mapping[str, Learnt], parameters: Parameters
) -> Iterator[Finding]:
    error, std = own.get("sweep_error", (0.0, 0.0))[:2]
    sweep, frame = seen.declared_sweep + error, seen.sensor
    if seen.outlines and abs(error) > max(TIMING_ERROR, PLAIN * std):
        increment = sweep / max(len(seen.outlines.scan.ranges) - 1, 1)
        remedy = f"Have its driver send a time_increment of {abs(increment):.3g} s"
        if abs(sweep) < TIMING_ERROR:
            remedy = "Have its driver send a time_increment of 0"
        elif sweep < 0:
            remedy += ", and list the beams in the order that they are taken"
        given = parameters.sensors.get(sensor_key(frame))
        yield Finding(
            f"{frame} sweep time",
            f"A sweep of '{frame}' takes {sweep:.3f} s, and its time_increment says "
            f"{seen.declared_sweep:.3f} s, so the first turns of a run are skewed. {remedy}, or "
            f"set sensors.{sensor_key(frame)}.sweep_error to {error:.3f}.",
            Level.OK if given and given.sweep_error else Level.WARN,
        )
    latency, std, _ = own["latency"]
    miss = min(abs(latency), abs(latency - abs(sweep)))  # Either end of a sweep may be stamped.
    if miss > max(TIMING_ERROR, PLAIN * std):
        is_open = parameters.trusted_clock == "unknown"
        remedy = (
            "The pose is off by the speed times that if the wrong clock is believed. Set "
            "trusted_clock to odometry or sensors, whichever has exact stamps."
        )
        yield Finding(
            f"{frame} latency",
            f"'{frame}' has a latency of {latency:.3f} s against the odometry. "
            + (remedy if is_open else "That is allowed for."),
            Level.WARN if is_open and miss > HARMFUL_LATENCY else Level.OK,
        )


def _is_plain(errors: Floats, stds: Floats) -> bool:
    return bool((np.abs(errors) > np.maximum(MOUNT_ERRORS, PLAIN * stds)).any())
