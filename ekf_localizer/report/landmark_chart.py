"""The landmarks' offsets side by side, so that a misplaced one stands out."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from ekf_localizer.report import style
from ekf_localizer.report.landmark_offsets import Offset

MOST_BARS = 40
LEAST_SLOTS = 12
LONGEST_LEVEL_ID = 2  # digits
LEAST_HEIGHT = 0.001  # m


def landmark_chart(offsets: Sequence[Offset]) -> Figure:
    """Draw the first `MOST_BARS` of them."""
    shown = offsets[:MOST_BARS]
    figure = Figure(figsize=(style.WIDTH, 2.6), constrained_layout=True)
    axes = figure.add_subplot()
    for misplaced, colour, label in (
        (True, style.RED, "misplaced"),
        (False, style.MID_BLUE, "offset"),
    ):
        places = [place for place, offset in enumerate(shown) if offset.misplaced is misplaced]
        if places:
            axes.bar(places, [shown[place].distance for place in places], color=colour, label=label)
    scatters = [offset.scatter for offset in shown]
    axes.plot(scatters, "_", color=style.INK, markersize=9, label="scatter of its sightings")

    ids = [str(offset.landmark.id) for offset in shown]
    axes.set(xticks=range(len(shown)), xlim=(-0.7, max(len(shown), LEAST_SLOTS) - 0.3))
    axes.set_xticklabels(ids, rotation=90 if max(map(len, ids)) > LONGEST_LEVEL_ID else 0)
    axes.set(xlabel="landmark id", ylim=(0, max(axes.get_ylim()[1], LEAST_HEIGHT)))
    axes.yaxis.set_major_formatter(EngFormatter("m"))
    axes.grid(False, axis="x")
    style.legend_above(axes)
    return figure
