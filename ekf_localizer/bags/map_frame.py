"""The path that a bag's TF gives in its map frame, such as AMCL's or a SLAM node's."""

from __future__ import annotations

from array import array

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.messages.clock import ClockJump
from ekf_localizer.messages.fields import Message, frame_name
from ekf_localizer.messages.intake import Intake, Reading
from ekf_localizer.messages.odom_frame import OdomFrame
from ekf_localizer.parameters.definitions import Parameters

PERIOD = 0.1  # s between the poses that are kept


class MapFrameIntake(Intake):
    """An intake that also notes where TF has the base in the map."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._map_frame = frame_name(parameters.global_frame_id) or "map"
        self._odom = OdomFrame(self)
        self._rows = array("d")
        self._due = -np.inf

    def on_tf(self, message: Message, static: bool) -> None:
        super().on_tf(message, static)
        self._odom.on_tf(message)

    def on_odometry(self, message: Message) -> list[Reading | ClockJump]:
        events = super().on_odometry(message)
        base_in_odom, newest = self._odom.base_in_odom(), self.odometry.newest
        if newest is not None and newest.stamp >= self._due:
            self._due = newest.stamp + PERIOD
            if odom_in_map := self.tree.lookup(self._map_frame, self.odom_frame):
                self._rows.fromlist([newest.stamp, *odom_in_map.planar.compose(base_in_odom)])
        return events

    def path(self) -> Floats:
        """Return rows of t, x, y and yaw."""
        if not self._rows:
            raise InputError(
                f"No transform in the bag joins '{self._map_frame}' to '{self.odom_frame}', so "
                "--align-to-tf has nothing to align to. Record /tf while AMCL or SLAM runs, or "
                "name another frame with -p global_frame_id:=FRAME."
            )
        return np.asarray(self._rows).reshape(-1, 4)
