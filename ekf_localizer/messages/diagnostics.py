"""How the pipeline is doing and what to do about it, for the log, /diagnostics and summaries."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ekf_localizer.localization.results import REPEATED_SCAN, UNKNOWN_ID, State
from ekf_localizer.messages.clock import Stream
from ekf_localizer.messages.findings import Finding, Level, notes_as_findings, ranked
from ekf_localizer.messages.installation import installation_findings
from ekf_localizer.messages.intake import USUAL_BASES, Intake
from ekf_localizer.messages.pipeline import Pipeline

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
