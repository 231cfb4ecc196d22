"""Tells from its bytes whether a /tf message concerns us, since unpacking one is the main cost."""

from __future__ import annotations

from ekf_localizer.messages.pipeline import Pipeline


class TfFilter:
    """Lets everything through until the base and every sensor are joined to the odom frame."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._links: list[tuple[bytes, bytes]] = []
        self._sensor_count = 0

    def refresh(self) -> None:
        """Look up which links are in use now."""
        self._sensor_count = len(self._pipeline.intake.sensor_streams)
        self._links = [
            (f"{parent}\0".encode(), f"{child}\0".encode())
            for parent, child in self._pipeline.wanted_links() or ()
            if child != self._pipeline.odom_frame  # That is our own, come back.
        ]

    def passes(self, serialized: bytes) -> bool:
        if not self._links or len(self._pipeline.intake.sensor_streams) != self._sensor_count:
            return True
        return any(parent in serialized and child in serialized for parent, child in self._links)
