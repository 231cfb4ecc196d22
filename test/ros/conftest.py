from contextlib import ExitStack
from importlib.util import find_spec

import pytest

from ekf_localizer.ros.launching import stay_on_loopback

if not find_spec("rclpy"):
    collect_ignore_glob = ["test_node_*.py"]  # test_environment.py says so.


@pytest.fixture(scope="package")
def executor():
    from ekf_localizer.ros.runtime import ros_executor

    stay_on_loopback()
    with ros_executor([]) as executor:
        yield executor


@pytest.fixture
def start(executor, tmp_path_factory):
    """Start a localizer in its own process, and return the `Rig` that talks to it."""
    from test.ros.rig import running_rig

    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            running_rig(executor, tmp_path_factory.mktemp("node"), *arguments, **options)
        )
