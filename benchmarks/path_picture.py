"""Draw the report's path chart of a recording as a small PNG, such as the README's.

`python -m benchmarks.path_picture RECORDING docs/images/car_park.png`, where RECORDING is a folder
laid out as `ekf-localizer simulate` writes one.
"""

from __future__ import annotations

import argparse
import io
from pathlib import Path

from PIL import Image

from benchmarks.recording import replay_of
from ekf_localizer.bags.recording import MAP
from ekf_localizer.landmarks.map_file import load_map
from ekf_localizer.messages.pipeline import Pipeline
from ekf_localizer.parameters.definitions import Parameters
from ekf_localizer.replay.run import Run
from ekf_localizer.report.path_chart import path_chart
from ekf_localizer.report.style import chart_style

DPI = 140


def localize(recording: Path) -> Run:
    """Replay with default parameters, and so with no initial pose."""
    return replay_of(recording, Pipeline(load_map(recording / MAP), Parameters()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    drawing = io.BytesIO()
    with chart_style():
        path_chart(localize(arguments.recording)).savefig(drawing, format="png", dpi=DPI)
    Image.open(drawing).convert("RGB").quantize().save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
