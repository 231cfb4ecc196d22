"""Every check of a bag, from its topics to whether it localizes on the map."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ekf_localizer.bags.bag import Bag, read_readings
from ekf_localizer.bags.topics import Role
from ekf_localizer.check.input_check import check_odometry, check_sensor
from ekf_localizer.check.map_check import check_map
from ekf_localizer.check.tally import Tally
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import State
from ekf_localizer.messages.findings import Finding, Level, Section
from ekf_localizer.messages.intake import Intake
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.summary import describe, summarize

HARMLESS_DROPS = 0.02  # as a share of the messages of the sparsest input
LEAST_TRACKING = 0.5  # of the run
TELLING_VALUES = ("speed_scale", "turn_scale", "latency")


def list_topics(bag: Bag, roles: Mapping[str, Role]) -> Section:
    width = max(map(len, bag.topics))
    facts = [
        f"{'read' if name in roles else '':4}  {name:{width}}  {count:9,}  {type_name}"
        for name, (type_name, count) in sorted(bag.topics.items())
    ]
    return Section("Topics", facts, [])


def check_bag(
    bag: Bag, roles: Mapping[str, Role], parameters: Parameters, landmark_map: LandmarkMap | None
) -> Iterator[Section]:
    """Yield each section as soon as it is known."""
    tally = Tally(Intake(parameters), landmark_map)
    tally.count(read_readings(bag, roles, tally.intake))
    yield _check_messages(tally, has_tf=Role.TF in roles.values())
    yield check_odometry(tally)
    yield from (check_sensor(name, tally) for name in tally.sensors)
    if landmark_map:
        sensors = tally.sensors.values()
        has_ids = bool(sensors) and all(0 < each.named == sum(each.counts) for each in sensors)
        yield check_map(landmark_map, has_ids)
        if sensors:
            yield _try_localizing(bag, roles, Pipeline(landmark_map, parameters))


def _check_messages(tally: Tally, has_tf: bool) -> Section:
    intake = tally.intake
    findings = [*tally.faults.values(), *_drop_findings(intake)]
    if intake.clock_jumps:
        message = (
            "The clock jumps, as when a simulator is reset or the computer's time is set. "
            "Synchronize the clocks before starting the drivers, and record again."
        )
        findings.append(Finding("clock jump", message))
    if has_tf and intake.odometry.newest:
        findings += _frame_findings(intake)
    facts = [f"{intake.dropped.total():,} dropped"]
    for name in intake.sensor_streams:
        facts.append("frames: " + " → ".join(map(repr, reversed(intake.tree.ancestry(name)))))
    return Section("Messages", facts, findings)


def _drop_findings(intake: Intake) -> Iterator[Finding]:
    """A few are only notes: every bag begins in the middle of things."""
    streams = intake.odometry_stream, *intake.sensor_streams.values()
    harmless = HARMLESS_DROPS * min(stream.count for stream in streams)
    for cause, count in intake.dropped.items():
        message = f"{intake.drop_findings[cause].message} ({count:,} dropped)"
        yield Finding(cause, message, Level.WARN if count > harmless else Level.OK)


def _frame_findings(intake: Intake) -> Iterator[Finding]:
    parameters, (odom, base) = intake.parameters, (intake.odom_frame, intake.base_frame)
    if not parameters.tf_broadcast:
        return
    if not (parameters.publish_odom_tf or intake.tree.lookup(odom, base)):
        yield Finding(
            "no odom → base",
            f"The bag's /tf does not join {odom!r} to {base!r}. Have the odometry's driver send "
            "that transform, or set publish_odom_tf to true.",
        )
    if parents := intake.tree.ancestry(odom)[1:]:
        yield Finding(
            "odom has a parent",
            f"Something already sends {parents[0]!r} → {odom!r}. If that is another localizer, "
            "stop it before starting this one, or set tf_broadcast to false.",
            Level.OK,
        )


def _try_localizing(bag: Bag, roles: Mapping[str, Role], pipeline: Pipeline) -> Section:
    run = replay(bag.messages(roles), roles, pipeline)
    summary = summarize(run, pipeline)
    facts = list(describe(summary))
    for name, (value, std, determined) in summary.calibration.items():
        if summary.found_pose and determined and name.endswith(TELLING_VALUES):
            facts.append(f"learnt: {name} {value:.3f} ± {std:.3f}")
    # The state in which a bag happens to end is no fault of the set-up.
    states = {state.value for state in State}
    findings = [finding for finding in summary.findings if finding.cause not in states]
    seconds = run.seconds_in_state
    tracked = seconds.get(State.TRACKING, 0.0)
    if not summary.found_pose:
        findings.append(Finding("not localized", summary.verdict, Level.ERROR))
    elif State.LOST in seconds or tracked < LEAST_TRACKING * sum(seconds.values()):
        remedy = (
            "Map that part again, or add landmarks there."
            if pipeline.landmark_map.walls
            else "Add landmarks there, or mend the map with `survey --map`."
        )
        message = (
            "The pose is lost at times, or unconfirmed for most of the bag. Run `replay`, and see "
            f"in report.html where. {remedy}"
        )
        findings.append(Finding("localized in part", message))
    return Section("Localization", facts, findings)
