"""How every chart looks, and how it gets into the page."""

from __future__ import annotations

import base64
import io
from contextlib import AbstractContextManager

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ekf_localizer.localization.results import State

INK, GREY, PALE = "#1c2430", "#8a94a3", "#e3e7ed"
BLUE, PALE_BLUE, GREEN, AMBER, RED = "#0b63b6", "#cfe2f5", "#0a8f6c", "#e09b00", "#cf3a1c"
MID_BLUE, PALE_GREEN, PURPLE, PINK = "#7fb2e2", "#a5dcc9", "#7a3fb0", "#e3a6c4"
PALE_AMBER = "#f9dfa5"
STATE_COLOURS = {
    State.TRACKING: GREEN,
    State.DEAD_RECKONING: AMBER,
    State.LOST: RED,
    State.SEARCHING: BLUE,
    State.WAITING: GREY,
}
WIDTH = 10.0  # inches
RASTER_DPI = 150

SETTINGS = {
    "font.size": 8.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,  # UTM coordinates are written out.
    "axes.formatter.limits": (-9, 10),
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.0,
    "legend.frameon": False,
    "agg.path.chunksize": 20_000,  # A day's path is too much for the renderer in one piece.
    "svg.fonttype": "none",
    "svg.hashsalt": "report",  # The same run gives the same file.
}


def chart_style() -> AbstractContextManager[None]:
    """Draw and save inside this. It also shuts out the user's matplotlibrc."""
    return matplotlib.style.context(["default", SETTINGS])


def legend_above(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncol=5, borderaxespad=0.1)


def to_data_url(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", dpi=RASTER_DPI, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def length_text(metres: float) -> str:
    """Return a length in the unit that a person would use."""
    if metres < 0.00995:
        return f"{1000 * metres:.1f} mm"
    return f"{100 * metres:.1f} cm" if metres < 0.9995 else f"{metres:,.2f} m"
