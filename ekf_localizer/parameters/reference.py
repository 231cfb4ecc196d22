"""The table in docs/parameters.md. Renew it with

python -m ekf_localizer.parameters.reference docs/parameters.md
"""

from __future__ import annotations

import math
import sys
from pathlib import Path

from ekf_localizer.parameters.loading import ANY_SENSOR, Definition, describe

MARKER = (
    "<!-- The table is written by `python -m ekf_localizer.parameters.reference THIS_FILE`. -->"
)
HEADER = ("Name", "Default", "Range", "Unit", "At run time", "Meaning")


def with_current_table(page: str) -> str:
    """Return the page with the table of today's definitions after its marker."""
    definitions = describe([ANY_SENSOR])
    rows = [HEADER, ("---",) * len(HEADER), *(_row(*item) for item in definitions.items())]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return f"{page[: page.index(MARKER)]}{MARKER}\n\n{table}"


def _row(name: str, definition: Definition) -> tuple[str, ...]:
    default, about = definition.default, definition.description
    if default is None:
        shown = "unset"
    else:
        shown = f'`"{default}"`' if isinstance(default, str) else f"`{str(default).lower()}`"
    is_bounded = math.isfinite(about.low) or math.isfinite(about.high)
    limits = f"{about.low:g} to {about.high:g}" if is_bounded else ", ".join(about.choices)
    return f"`{name}`", shown, limits, about.unit, "yes" if about.tunable else "", about.text


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_current_table(path.read_text("utf-8")), "utf-8")
