"""Every check of a bag, from its topics to whether it localizes on the map."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from ekf_localizer.bags.bag import Bag, read_readings
from ekf_localizer.bags.topics import Role
from ekf_localizer.check.input_check import Tally, check_odometry, check_sensor
from ekf_localizer.check.map_check import check_map
from ekf_localizer.check.mounting import check_gyro
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.localization.results import REPEATED_SCAN
from ekf_localizer.messages.diagnostics import drop_findings, no_odom_to_base
from ekf_localizer.messages.findings import Finding, Level, Section
from ekf_localizer.messages.intake import Intake
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.replay import replay
from ekf_localizer.replay.run import Run
from ekf_localizer.replay.summary import describe, summarize

LASTING_SHARE = 0.4  # of the detections, that are of landmarks on a site with posts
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
    """One pass serves every section, but for the trial survey of a bag with no map."""
    pipeline = Pipeline(landmark_map or LandmarkMap([]), parameters)
    tally = Tally(pipeline.intake, landmark_map, bag.notes)
    pipeline.watch = tally.add
    run = replay(bag.messages(roles), roles, pipeline)
    tally.finish()
    if Role.IMU in roles.values():
        yield check_gyro(tally.gyro, tally.odometry[:, ::2], tally.intake)
    sensors = tally.sensors.values()
    inputs = [_check_messages(tally, has_tf=Role.TF in roles.values()), check_odometry(tally)]
    inputs += [check_sensor(name, tally) for name in tally.sensors]
    yield from inputs
    is_sound = not any(finding.level for section in inputs for finding in section.findings)
    if landmark_map:
        has_ids = bool(sensors) and all(0 < each.named == sum(each.counts) for each in sensors)
        yield check_map(landmark_map, has_ids)
        if sensors:
            yield _check_localization(run, pipeline)
    elif is_sound and all(each.is_lidar and each.reflective < len(each.counts) for each in sensors):
        yield _try_surveying(bag, roles, parameters)  # A reflector in each scan needs no trial.


def _check_messages(tally: Tally, has_tf: bool) -> Section:
    intake = tally.intake
    dropped = {**intake.dropped, REPEATED_SCAN: tally.repeats}
    findings = [*tally.faults.values(), *drop_findings(intake, dropped)]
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


def _frame_findings(intake: Intake) -> Iterator[Finding]:
    parameters, (odom, base) = intake.parameters, (intake.odom_frame, intake.base_frame)
    if not parameters.tf_broadcast:
        return
    if not (parameters.publish_odom_tf or intake.tree.lookup(odom, base)):
        yield no_odom_to_base(intake)
    if parents := intake.tree.ancestry(odom)[1:]:
        yield Finding(
            "odom has a parent",
            f"Something already sends {parents[0]!r} → {odom!r}. If that is another localizer, "
            "stop it before starting this one, or set tf_broadcast to false.",
            Level.OK,
        )


def _check_localization(run: Run, pipeline: Pipeline) -> Section:
    summary = summarize(run, pipeline)
    facts = list(describe(summary))
    for name, (value, std, determined) in summary.calibration.items():
        if summary.found_pose and determined and name.endswith(TELLING_VALUES):
            facts.append(f"learnt: {name} {value:.3f} ± {std:.3f}")
    return Section("Localization", facts, summary.findings)


def _try_surveying(bag: Bag, roles: Mapping[str, Role], parameters: Parameters) -> Section:
    """Tell posts from the legs and corners that pass for them in single scans."""
    # The survey is slow to load, and most checks have a map.
    from ekf_localizer.survey.drive import NoLandmarksError, legs
    from ekf_localizer.survey.result import ENOUGH_LANDMARKS
    from ekf_localizer.survey.surveyor import survey

    kept, share = 0, 0.0
    with suppress(NoLandmarksError):
        readings = read_readings(bag, roles, Intake(parameters))
        drive = next(legs(readings, parameters, must_close=False))
        result = survey(drive, parameters)
        kept, share = len(result.landmark_map), 1 - len(result.left_out) / len(drive.sightings.ids)
    fact = f"{100 * share:.0f} % of the detections are of {kept:,} things that a survey would keep"
    finding = Finding(
        "no posts",
        f"The site suits walls, not posts: only {fact}, and the rest are corners, legs and the "
        "like. Give --map the occupancy grid of a SLAM tool, or put up reflectors.",
    )
    return Section("Site", [fact], [finding] * (share < LASTING_SHARE or kept < ENOUGH_LANDMARKS))
