"""The commands `localizer_node`, `simulator_node` and `route_driver_node`.

Imports are late: numpy must find its thread count set, and a signal must find its handler.
"""

from __future__ import annotations

import importlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

from ekf_localizer.cli.main import BLAS_THREAD_VARIABLES, UNUSABLE_INPUT
from ekf_localizer.errors import InputError

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
LONGEST_SHUTDOWN = 30.0  # s


def localizer() -> int:
    return _run("node")


def simulator() -> int:
    return _run("simulator")


def route_driver() -> int:
    return _run("route_driver")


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


def _run(module: str) -> int:
    """Run the node in a module of `ekf_localizer.ros`, and return the exit status."""
    stop = prepare_process()
    try:
        importlib.import_module(f"ekf_localizer.ros.{module}").run(stop)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return UNUSABLE_INPUT
    except ModuleNotFoundError as error:
        print(
            f"error: The node needs ROS 2, and finds no '{error.name}'. Source ROS, run rosdep and "
            "colcon build, and start the node of that build. Without ROS, use `make setup`.",
            file=sys.stderr,
        )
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
