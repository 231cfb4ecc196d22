"""Fit the calibration and the noise levels to a drive, with no truth."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.localization.results import Learnt, State
from ekf_localizer.measurements import posts
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import LEVEL_UNIT, Parameters
from ekf_localizer.parameters.loading import (
    Setting,
    build_parameters,
    describe,
    flatten,
    sensor_keys,
)
from ekf_localizer.parameters.parameter_file import format_parameter_file
from ekf_localizer.replay.run import Run

HEADING = "Written by ekf-localizer calibrate."
LEAST_TRACKING = 3.0  # s
DIGITS = 4
BY_LANDMARKS_ONLY = ("range_scale", "range_bias", *posts.NOISES)

Drive = Callable[[Parameters], tuple[Run, Pipeline]]
"""Replays the same messages with these parameters."""


class Calibration(NamedTuple):
    values: dict[str, Learnt]
    """Empty if the pose was not tracked for long enough."""
    run: Run
    pipeline: Pipeline

    @property
    def undetermined(self) -> list[str]:
        """What a better drive could determine, on this map."""
        beyond = () if len(self.run.landmark_map) else BY_LANDMARKS_ONLY
        return [
            name
            for name, learnt in self.values.items()
            if not (learnt.determined or name.rpartition(".")[2] in beyond)
        ]


def calibrate(drive: Drive, parameters: Parameters) -> Calibration:
    """Drive once to learn the noise levels, and again with those to learn everything."""
    first = _learn(*drive(parameters))
    if not first.values:
        return first
    definitions = describe(sensor_keys(first.values))
    # Only the levels carry over: carried values would count the same data twice.
    levels = {
        name: learnt.value
        for name, learnt in first.values.items()
        if learnt.determined and definitions[name].description.unit == LEVEL_UNIT
    }
    return _learn(*drive(build_parameters(flatten(parameters) | levels)[0]))


def format_calibration(calibration: Calibration, given: Parameters) -> str:
    """Return a parameter file with the user's own settings and all that the drive determined."""
    defaults, settings = flatten(Parameters()), flatten(given)
    values: dict[str, Setting | None] = {
        name: value
        for name, value in settings.items()
        if value != defaults.get(name) and "initial_pose" not in name  # That was this drive's.
    }
    definitions = describe(sensor_keys([*values, *calibration.values]))
    comments = {name: f"{definitions[name].description.text}." for name in values}
    for name, (value, std, determined) in calibration.values.items():
        text, unit, low, high, *_ = definitions[name].description
        if determined:
            values[name] = round(min(max(value, low), high), DIGITS)
            comments[name] = f"{text}: ±{std:.2g} {unit}".rstrip() + "."
        else:
            values.setdefault(name, None)
            comments[name] = f"{text}: not determined by this drive."
    tracked = calibration.run.seconds_in_state[State.TRACKING]
    heading = f"{HEADING} Starting values from {tracked:.0f} s of tracking; learning goes on."
    return format_parameter_file(values, comments, heading)


def _learn(run: Run, pipeline: Pipeline) -> Calibration:
    if run.seconds_in_state.get(State.TRACKING, 0.0) < LEAST_TRACKING:
        return Calibration({}, run, pipeline)
    values = {
        name: learnt._replace(value=_typical(run.learnt[name]))
        for name, learnt in pipeline.localizer.learnt().items()
        if name in run.learnt
    }
    return Calibration(values, run, pipeline)


def _typical(history: Floats) -> float:
    """Return the median over the drive's later part, which one skid near the end cannot move."""
    return float(np.median(history[len(history) // 3 :, 1]))
