"""The pipeline's findings and those of the ROS graph, in the log and on /diagnostics."""

from __future__ import annotations

import time
from collections.abc import Iterator

from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher

from ekf_localizer.messages.diagnostics import GRACE, Diagnostics, Report
from ekf_localizer.messages.findings import Finding, Level, ranked
from ekf_localizer.messages.pipeline import Pipeline

REPEAT_AFTER = 30.0  # s before the log says the same again
ODOMETRY_SILENT = "odometry is silent"
NO_CLOCK = Finding(
    "no /clock",
    "use_sim_time is true, but nothing publishes /clock. Start the simulator, play the bag with "
    "--clock, or set use_sim_time to false.",
)
NO_GYRO = Finding(
    "no gyro",
    "Nothing has come on imu_topic, so the wheels alone say how the vehicle turns. Start the IMU's "
    "driver, or mend imu_topic.",
)


class Health:
    def __init__(self, node: Node, pipeline: Pipeline, publisher: Publisher) -> None:
        self._node = node
        self._pipeline = pipeline
        self._publisher = publisher
        self._diagnostics = Diagnostics(pipeline)
        self._start = time.monotonic()
        self._logged_at: dict[str, float] = {}

    def examine(self) -> Report:
        elapsed = time.monotonic() - self._start
        findings, values = self._diagnostics.report(elapsed)
        if elapsed >= GRACE:
            findings += self._graph_findings()
        intake = self._pipeline.intake
        is_gyro_due = intake.parameters.imu_topic and intake.clock.elapsed > GRACE
        if is_gyro_due and not intake.gyro_stream.count:
            findings.append(NO_GYRO)
        return Report(ranked(findings), values)

    def announce(self, report: Report, odometry_stamp: Time) -> None:
        self._log(report.findings)
        name = self._node.get_fully_qualified_name()
        status = DiagnosticStatus(
            level=bytes([report.level]),
            name=f"{name.lstrip('/')}: localization",
            hardware_id=name,
            message=" ".join(finding.message for finding in report.findings)
            or report.values["state"],
            values=[KeyValue(key=key, value=value) for key, value in report.values.items()],
        )
        message = DiagnosticArray(status=[status])
        # The node does not follow /clock, so the odometry tells the simulated time.
        now = odometry_stamp if self._is_simulated() else self._node.get_clock().now().to_msg()
        message.header.stamp = Time(sec=now.sec, nanosec=now.nanosec)
        self._publisher.publish(message)

    def _is_simulated(self) -> bool:
        return bool(self._node.get_parameter("use_sim_time").value)

    def _graph_findings(self) -> Iterator[Finding]:
        intake = self._pipeline.intake
        if self._is_simulated() and not self._node.count_publishers("/clock"):
            yield NO_CLOCK
        if intake.parameters.odom_topic and not intake.odometry_stream.count:
            yield from self._other_topics(intake.parameters.odom_topic, "nav_msgs/msg/Odometry")
        for topic in intake.parameters.scan_topics:
            if not self._node.count_publishers(ours := self._node.resolve_topic_name(topic)):
                if not intake.sensor_streams:
                    yield from self._other_topics(topic, "sensor_msgs/msg/LaserScan")
                elif len(intake.parameters.scan_topics) > 1:
                    message = f"Nothing publishes {ours}. Start its driver, or mend scan_topic."
                    yield Finding(f"no {topic}", message)

    def _other_topics(self, topic: str, kind: str) -> Iterator[Finding]:
        ours = self._node.resolve_topic_name(topic)
        topics = self._node.get_topic_names_and_types()
        own = {ours, *(publisher.topic_name for publisher in self._node.publishers)}
        if others := [name for name, kinds in topics if kind in kinds and name not in own]:
            yield Finding(
                f"{topic} elsewhere",
                f"The node listens on {ours}, but there is {kind} on {', '.join(others)}. "
                "Remap the topic, or check the namespace.",
            )

    def _log(self, findings: list[Finding]) -> None:
        now, logger = time.monotonic(), self._node.get_logger()
        causes = {finding.cause for finding in findings if finding.level is Level.OK}
        self._logged_at = {
            cause: then
            for cause, then in self._logged_at.items()
            if now - then < REPEAT_AFTER or cause in causes  # A mere note is said once.
        }
        for cause, message, level in findings:
            if cause in self._logged_at:
                continue
            self._logged_at[cause] = now
            # rclpy ties a severity to each line that logs.
            if level is Level.ERROR:
                logger.error(message)
            elif level is Level.WARN:
                logger.warning(message)
            else:
                logger.info(message)
