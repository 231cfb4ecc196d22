"""The text file of lidar and radar measurements. docs/tracking.md describes it."""

from __future__ import annotations

import re
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import read_bytes
from ekf_localizer.files.user_text import quote, to_number
from ekf_localizer.tracking.measurements import Measurement, Sensor

MAX_MEBIBYTES = 64
FARTHEST = 1e7
FASTEST = 1e4
LATEST = 1e16
"""Microseconds. A later stamp must be in nanoseconds."""
COARSEST_STAMP = 3
"""The power of ten, in microseconds, past which a stamp's last digit shows that it was rounded."""

POSITION = (-FARTHEST, FARTHEST, "m")
VELOCITY = (-FASTEST, FASTEST, "m/s")
COLUMNS = {
    Sensor.LIDAR: {"x": POSITION, "y": POSITION},
    Sensor.RADAR: {
        "range": (-2, 1e4, "m"),  # Noise can take a range near the origin below zero.
        "bearing": (-7, 7, "rad"),
        "range_rate": VELOCITY,
    },
}
TRUTH = {"true_x": POSITION, "true_y": POSITION, "true_vx": VELOCITY, "true_vy": VELOCITY}
SENSORS = {"l": Sensor.LIDAR, "r": Sensor.RADAR}
COMMA_FIRST = re.compile(r"\s*\w*\s*,")
SPACE, GROUPED_DIGITS = re.compile(r"[^\S\t]"), re.compile(r"(?<![\d.])\d{1,3}([^\S\t]\d{3}\b)+")


class Log(NamedTuple):
    measurements: list[Measurement]
    truth: Floats | None
    """(n, 4) true x, y, vx, vy, with NaN on a line that has none."""


def read_log(path: Path) -> Log:
    """Read a log, or raise an `InputError` that names the bad line."""
    try:
        text = read_bytes(path, MAX_MEBIBYTES).decode("utf-8-sig", errors="replace")
        return _parse(text)
    except InputError as error:
        raise InputError(f"Log {path}: {error}") from error


def _parse(text: str) -> Log:
    measurements: list[Measurement] = []
    truths = []
    truth_width = 0
    for number, line in enumerate(text.splitlines(), 1):
        line = line.partition("#")[0]
        cells = _split(line)
        if not cells or (not measurements and _is_heading(cells)):
            continue
        try:
            if "\t" in line or ";" in line:
                _check_for_grouped_digits(line)
            measurement, rest = _measurement(cells)
            truth_width = truth_width or len(rest)
            truths.append(_truth(rest, truth_width))
            if measurements and measurement.stamp < measurements[-1].stamp:
                raise InputError("its stamp is earlier than the last. Sort the lines by time.")
        except InputError as error:
            raise InputError(f"line {number}: {error}") from error
        measurements.append(measurement)
    if not measurements:
        raise InputError("has no line that starts with L or R. Give a log in UTF-8 text.")
    return Log(measurements, np.array(truths) if truth_width else None)


def _split(line: str) -> list[str]:
    """Split at commas only if one follows the sensor's letter; otherwise they may be decimal."""
    line = line.replace('"', " ").replace(";", " ")
    return (line.replace(",", " ") if COMMA_FIRST.match(line) else line).split()


def _check_for_grouped_digits(line: str) -> None:
    """Where spaces are not the separator, `1 477 010` is one number, and must not become three."""
    if SPACE.search(line) and (grouped := GROUPED_DIGITS.search(line)):
        raise InputError(f"has {quote(grouped[0])}. Write numbers with no thousands separator.")


def _is_heading(cells: list[str]) -> bool:
    """Tell a title or column names from a line of data, even a bad one."""
    numbers = sum(bool(re.fullmatch(r"[-+.,\deE]*\d", cell)) for cell in cells)
    return cells[0].lower() not in SENSORS and 2 * numbers <= len(cells)


def _measurement(cells: list[str]) -> tuple[Measurement, list[str]]:
    """Return a line's measurement, and the cells after it."""
    sensor = SENSORS.get(cells[0].lower())
    if sensor is None:
        raise InputError(f"starts with {quote(cells[0])}. Start with L for lidar or R for radar.")
    columns = COLUMNS[sensor]
    if len(cells) < len(columns) + 2:
        raise InputError(f"is too short. Write {cells[0]} {' '.join(columns)} microseconds.")
    stamp, *rest = cells[len(columns) + 1 :]
    return Measurement(_seconds(stamp), sensor, np.array(_numbers(cells[1:], columns))), rest


def _seconds(text: str) -> float:
    microseconds = to_number("the stamp", text, 0, LATEST, "microseconds")
    last_digit = 0 if text.isdigit() else Decimal(text.lstrip("\N{MINUS SIGN}")).as_tuple().exponent
    if not microseconds.is_integer() or int(last_digit) > COARSEST_STAMP:
        raise InputError(
            f"the stamp is {quote(text)}. Write whole microseconds with all their digits, "
            "and check that no column before it is missing."
        )
    return microseconds / 1e6


def _truth(cells: list[str], width: int) -> list[float]:
    if not cells:
        return [np.nan] * len(TRUTH)
    if len(cells) != width or width < len(TRUTH):
        raise InputError(
            f"has {len(cells)} columns after the stamp. Give none, or {' '.join(TRUTH)} "
            "and as many others as on the lines before."
        )
    return _numbers(cells, TRUTH)


def _numbers(cells: list[str], columns: dict[str, tuple[float, float, str]]) -> list[float]:
    named = zip(cells, columns.items(), strict=False)
    return [to_number(name, cell, low, high, unit) for cell, (name, (low, high, unit)) in named]
