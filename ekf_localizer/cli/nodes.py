"""The commands `localizer_node`, `simulator_node` and `route_driver_node`.

Imports are late: numpy must find its thread count set, and a signal must find its handler.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from ekf_localizer.cli.main import BLAS_THREAD_VARIABLES, UNUSABLE_INPUT
from ekf_localizer.errors import InputError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
LONGEST_SHUTDOWN = 30.0  # s


def localizer() -> int:
    stop = prepare_process()
    from ekf_localizer.ros.node import run

    return _exit_status(run, stop)


def simulator() -> int:
    stop = prepare_process()
    from ekf_localizer.ros.simulator import run

    return _exit_status(run, stop)


def route_driver() -> int:
    stop = prepare_process()
    from ekf_localizer.ros.route_driver import run

    return _exit_status(run, stop)


def prepare_process() -> threading.Event:
    """Return the event that a signal to stop will set."""
    os.environ.update(dict.fromkeys(BLAS_THREAD_VARIABLES, "1"))
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        # Under `ros2 launch`, Ctrl-C comes twice; the second must not cut the shutdown short.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        stop.set()

    for number in STOP_SIGNALS:
        signal.signal(number, on_signal)
    return stop


def _exit_status(run: Callable[[threading.Event], None], stop: threading.Event) -> int:
    try:
        run(stop)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return UNUSABLE_INPUT
    return 0


@contextmanager
def node_process(
    ros_arguments: Sequence[str], log: IO[bytes] | None = None, module: str = __name__
) -> Iterator[subprocess.Popen[bytes]]:
    """Run the localizer, or the node in `module`, in a process of its own while the block lasts."""
    command = [sys.executable, "-m", module, "--ros-args", *ros_arguments]
    with subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(LONGEST_SHUTDOWN)
            finally:
                process.kill()


if __name__ == "__main__":
    sys.exit(localizer())
