"""What gazebo.launch.py starts, with the Gazebo that tools/gazebo.sh has installed."""

import math
import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager, suppress
from pathlib import Path

from ekf_localizer.cli.nodes import LONGEST_SHUTDOWN, node_process
from ekf_localizer.simulation.gazebo import build_world

FILES = Path(__file__).parents[2] / "gazebo"
INSTALLED = Path(os.environ["GAZEBO"])
SERVER = INSTALLED / "server"
# Gazebo gets none of the ROS wheels' libraries, which crash it.
GZ_ENVIRONMENT = {
    "PATH": f"{SERVER}/bin:{os.defpath}",
    **{name: os.environ[name] for name in ("GZ_IP", "GZ_PARTITION")},
    "OGRE2_RESOURCE_PATH": f"{SERVER}/lib/OGRE-Next",
}
SERVICE_TIMEOUT_MS = "60000"


@contextmanager
def running(command, environment=None):
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(LONGEST_SHUTDOWN)
            process.kill()


def gazebo(scratch):
    world = scratch / "world.sdf"
    world.write_text(build_world(FILES), encoding="utf-8")
    # At a low priority, simulated time slows down before the node falls behind.
    command = ["nice", "gz", "sim", "-r", "-s", "--headless-rendering", world]
    return running(command, {**GZ_ENVIRONMENT, "HOME": scratch})


def relay():
    bindings = INSTALLED / f"bindings/lib/python{sysconfig.get_python_version()}/site-packages"
    path = os.pathsep.join([str(bindings), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, Path(__file__).with_name("relay.py"), FILES / "bridge.yaml"]
    return running(command, {**os.environ, "PYTHONPATH": path})


def localizer():
    settings = ["-p", f"map_file:={FILES / 'landmarks.yaml'}", "-p", "use_sim_time:=true"]
    return node_process(["--params-file", str(FILES / "params.yaml"), *settings])


def route_driver():
    return running([Path(sys.executable).with_name("route_driver_node")])


def teleport(pose):
    request = (
        f'name: "car", position: {{x: {pose.x}, y: {pose.y}}}, '
        f"orientation: {{z: {math.sin(pose.yaw / 2)}, w: {math.cos(pose.yaw / 2)}}}"
    )
    command = ["gz", "service", "-s", "/world/map/set_pose", "--req", request]
    command += ["--reqtype", "gz.msgs.Pose", "--reptype", "gz.msgs.Boolean"]
    return running([*command, "--timeout", SERVICE_TIMEOUT_MS], GZ_ENVIRONMENT)
