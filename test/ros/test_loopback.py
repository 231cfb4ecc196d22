import os
import subprocess
from unittest.mock import patch

import pytest

from ekf_localizer.ros.launching import stay_on_loopback

ON_A_FLEET = {
    "ROS_DOMAIN_ID": "0",
    "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
    "ROS_LOCALHOST_ONLY": "0",
    "ROS_STATIC_PEERS": "127.0.0.1",
    "ROS_DISCOVERY_SERVER": "127.0.0.1:11811",
    "FASTRTPS_DEFAULT_PROFILES_FILE": "peers.xml",
}


@pytest.mark.parametrize(
    ("distro", "more"), [("humble", {"ROS_LOCALHOST_ONLY": "1"}), ("jazzy", {})]
)
def test_no_way_to_a_robot_is_left_and_a_shell_can_follow(distro, more):
    before = {**ON_A_FLEET, "ROS_DISTRO": distro}
    with patch.dict(os.environ, before, clear=True):
        commands = stay_on_loopback()
        after = dict(os.environ)
    shell = subprocess.check_output(["/bin/sh", "-c", f"{commands}; env"], env=before, text=True)
    assert {line for line in shell.split() if line.startswith(("ROS", "FAST"))} == {
        f"{name}={value}" for name, value in after.items()
    }
    assert after.pop("ROS_DOMAIN_ID") != "0"
    assert after == {"ROS_DISTRO": distro, "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", **more}
