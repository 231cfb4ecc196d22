"""The lasting faults of a robot's inputs. They need no map and no localizer."""

from __future__ import annotations

from collections.abc import Iterator

from ekf_localizer.messages.findings import Finding, Level
from ekf_localizer.messages.intake import USUAL_BASES, Intake


def input_findings(intake: Intake) -> Iterator[Finding]:
    """Yield what is wrong now. The messages that were dropped are in `intake.drop_findings`."""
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
