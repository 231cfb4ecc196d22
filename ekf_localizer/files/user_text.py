"""Numbers, switches and names as users type them. Callers add the place to each message."""

from __future__ import annotations

import difflib
import math
import re
import reprlib
from collections.abc import Iterable

from ekf_localizer.errors import InputError

SWITCHES = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
LONGEST_QUOTE = 60


def quote(value: object) -> str:
    """Return a value for a message: short, on one line, and with no control characters."""
    if not isinstance(value, str):
        return reprlib.repr(value)
    return repr(value if len(value) <= LONGEST_QUOTE else value[:LONGEST_QUOTE] + "...")


def to_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, unit: str = ""
) -> float:
    """Return a finite number within its range, from a number or its text."""
    text = str(value).replace("\N{MINUS SIGN}", "-")
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        if re.search(r"\d,\d", text):
            raise InputError(
                f"{name} is {quote(value)}, with a comma. "
                "Write a decimal point, not a decimal comma, and no thousands separator."
            )
        raise InputError(f"{name} is {quote(value)}. Write a finite number, with no unit.")
    if not low <= number <= high:
        span = f"{low:g} to {high:g} {unit}".rstrip()
        raise InputError(f"{name} is {number:.12g}, which is out of range. Give {span}.")
    return number


def to_switch(name: str, value: object) -> bool:
    """Return a truth value, from one or from any of YAML's words for it."""
    switch = SWITCHES.get(str(value).strip().lower())
    if switch is None:
        raise InputError(f"{name} is {quote(value)}. Write true or false.")
    return switch


def nearest_name(name: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    """Return the one of `names` that was probably meant, if any has that `likeness` (0 to 1)."""
    typed = name[:LONGEST_QUOTE].lower()
    return next(iter(difflib.get_close_matches(typed, list(names), 1, likeness)), None)
