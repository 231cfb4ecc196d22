"""`ekf-localizer`: picks the command, and turns what goes wrong into a message and a status."""

from __future__ import annotations

import argparse
import gc
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Sequence
from types import ModuleType

from ekf_localizer.errors import InputError
from ekf_localizer.files.safe import on_stop_signals

PROGRAM = "ekf-localizer"
UNUSABLE_INPUT = 2
SIGNALLED = 128  # Shells report a signal as this plus its number.

# Each is a module here with `add_arguments(parser)` and `run(arguments) -> int`.
COMMANDS = {
    "demo": "Watch the localizer follow a simulated car",
    "replay": "Localize over a bag, and write the poses",
    "calibrate": "Fit the calibration and the noise levels to a bag, and write a parameter file",
    "check": "Examine a bag or a map, and say what to mend",
    "survey": "Make a landmark map from a drive, or extend one",
    "convert": "Turn an occupancy grid into a map of walls, to edit",
    "simulate": "Write a simulated drive as a bag, with its map and truth",
    "track": "Follow a moving object through a log of lidar and radar measurements",
}
NEGATIVE_NUMBER = re.compile(r"-\.?\d")  # Before Python 3.14, argparse takes -1e-3 for a flag.
BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


def main(argv: Sequence[str] | None = None) -> int:
    # The matrices are tiny, so more threads only burn cores. numpy reads these when it loads.
    for variable in BLAS_THREAD_VARIABLES:
        os.environ.setdefault(variable, "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every locale has → and °.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with on_stop_signals(_interrupt):
            arguments = _parse(sys.argv[1:] if argv is None else argv)
            status: int = arguments.run(arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        return UNUSABLE_INPUT
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        print(
            f"{PROGRAM}: this command needs the Python package '{package}', which a colcon "
            "build does not install. Run `pipx install .` in the repository, and use that copy.",
            file=sys.stderr,
        )
        return UNUSABLE_INPUT
    except KeyboardInterrupt as interrupt:
        print(f"{PROGRAM}: interrupted.", file=sys.stderr)
        return SIGNALLED + int(interrupt.args[0] if interrupt.args else signal.SIGINT)
    except BrokenPipeError:  # As under `| head`. Python would complain of it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return SIGNALLED + signal.SIGPIPE
    return status


def _interrupt(number: int) -> None:
    """Unwind on each signal as on Ctrl-C, so that no draft, unpacked bag or child is left."""
    raise KeyboardInterrupt(number)


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """Import only the command that is asked for, so that each starts as fast as it can."""
    parser = argparse.ArgumentParser(
        PROGRAM,
        description="Landmark localization for wheeled robots.",
        epilog="Exit status: 0 done, 1 ran and found a problem, 2 unusable input.",
    )
    if "--version" in argv[:1]:  # Looking it up would slow every other start.
        from importlib.metadata import version

        print(PROGRAM, version("ekf_localizer"))
        parser.exit()
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose}.")
        if name in argv[:1]:
            module = _load(name)
            module.add_arguments(command)
            command._negative_number_matcher = NEGATIVE_NUMBER
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def _load(command: str) -> ModuleType:
    """Modules are never garbage, and searching them for it takes a third of the start-up."""
    gc.disable()
    try:
        return importlib.import_module(f"ekf_localizer.cli.{command}")
    finally:
        gc.freeze()
        gc.enable()
