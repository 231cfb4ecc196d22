import os
import platform
import sys
from importlib.util import find_spec

import pytest


def test_the_node_tests_have_a_real_ros():
    must_run = os.environ.get("CI") and (sys.platform, platform.machine()) == ("linux", "x86_64")
    if not find_spec("rclpy") and not must_run:
        pytest.skip("no rclpy, so the node's tests do not run: source a ROS 2 before `make test`")
    assert all(find_spec(name) for name in ("rclpy", "tf2_msgs", "bond"))
