"""Where a configured node is: its map, from a file or a topic, and its state file."""

from __future__ import annotations

import math
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from nav_msgs.msg import OccupancyGrid
from rclpy.node import Node
from rclpy.subscription import Subscription

from ekf_localizer.errors import InputError
from ekf_localizer.landmarks.map import LandmarkMap
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.findings import Finding
from ekf_localizer.messages.memory import Memory, read_state, write_state
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.ros.runtime import NO_SUBSCRIPTION_EVENTS, latched, steady_timer

SAVE_PERIOD, SAVE_PERIOD_AT_REST = 0.25, 10.0  # s
AT_REST = 0.05  # m or rad from the saved pose


class MapSource:
    """Gives the pipeline each new map, and with the first one what `state_file` has."""

    def __init__(self, node: Node, pipeline: Pipeline) -> None:
        self._node = node
        self._pipeline = pipeline
        self._subscription: Subscription | None = None

    def follow(self, map_file: str) -> None:
        """Take this file, or with none the topic. On `InputError`, nothing has changed."""
        if map_file:
            self._take(load_map(map_file), map_file)
            self.close()
        else:
            topic, events = self._pipeline.parameters.map_topic, NO_SUBSCRIPTION_EVENTS
            self._subscription = self._node.create_subscription(
                OccupancyGrid, topic, self._on_grid, latched(), event_callbacks=events
            )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def _on_grid(self, message: OccupancyGrid) -> None:
        if self._subscription and (landmark_map := self._pipeline.map_in(message)):
            self._take(landmark_map, f"the topic {self._pipeline.parameters.map_topic}")

    def _take(self, landmark_map: LandmarkMap, source: str) -> None:
        pipeline, logger = self._pipeline, self._node.get_logger()
        state_file, is_first = pipeline.parameters.state_file, not pipeline.landmark_map
        pipeline.change_map(landmark_map)
        walls = len(landmark_map.walls)
        logger.info(f"Read {len(landmark_map):,} landmarks and {walls:,} walls from {source}")
        if is_first and state_file and os.path.lexists(Path(state_file).expanduser()):
            try:
                pipeline.restore(read_state(landmark_map, pipeline.parameters))
                logger.info(f"Starting from the state file {state_file}")
            except InputError as error:
                logger.warning(str(error))


class StateSaver:
    """Writes `state_file` on a thread of its own, so that a slow disk delays no pose."""

    def __init__(self, node: Node, pipeline: Pipeline) -> None:
        self._node = node
        self._pipeline = pipeline
        self._timer = steady_timer(node, SAVE_PERIOD, self._save_if_due)
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._saved, self._saved_map = Memory({}, None), pipeline.landmark_map
        self._saved_at = -math.inf
        self._is_open = True  # The executor still calls what it had queued before `close`.

    def close(self) -> None:
        self._is_open = False
        self._node.destroy_timer(self._timer)
        if self._pipeline.estimate:
            self._save(self._pipeline.memory())
        self._writer.shutdown()
        if self._writing and (error := self._writing.exception()):
            self._node.get_logger().warning(self._failure(error).message)

    def _save_if_due(self) -> None:
        pipeline = self._pipeline
        if not (self._is_open and pipeline.estimate) or (
            self._writing and not self._writing.done()
        ):
            return
        if self._writing and (error := self._writing.exception()):
            pipeline.intake.drop(self._failure(error))
        self._writing, memory = None, pipeline.memory()
        old, new = self._saved.guess, memory.guess
        has_moved = math.dist(old.pose, new.pose) > AT_REST if old and new else old is not new
        is_old = time.monotonic() - self._saved_at > SAVE_PERIOD_AT_REST
        if has_moved or is_old or self._saved_map is not pipeline.landmark_map:
            self._save(memory)

    def _save(self, memory: Memory) -> None:
        landmark_map, parameters = self._pipeline.landmark_map, self._pipeline.parameters
        self._saved, self._saved_map, self._saved_at = memory, landmark_map, time.monotonic()
        self._writing = self._writer.submit(write_state, memory, landmark_map, parameters)

    def _failure(self, error: BaseException) -> Finding:
        return Finding(
            "state not saved",
            f"Cannot write the state file {self._pipeline.parameters.state_file}: {error}. "
            "Set state_file to a file that the node may write, on a disk with room.",
        )
