import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", ["localizer", "simulator", "route_driver"])
def test_a_node_without_ros_says_how_to_get_it(command):
    script = (
        "import sys; sys.modules['rclpy'] = None\n"
        f"from ekf_localizer.cli import nodes; sys.exit(nodes.{command}())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 2
    assert "needs ROS 2" in done.stderr
    assert "Traceback" not in done.stderr
