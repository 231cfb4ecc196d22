"""What is set up before a node starts: its parameter files, and a network of its own.

None of it needs launch or rclpy.
"""

from __future__ import annotations

import atexit
import math
import os
import socket
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml

# ROS gathers the blocks of all files by their keys, and a key that came first loses. So a later
# file wins only under a key that no earlier one has. This one matches every node, as /** does.
UNUSED_KEY = "/**/**"

DOMAINS = range(20, 101)  # Above those that people pick, and below the ephemeral ports.
FIRST_PORT, PORTS_PER_DOMAIN = 7410, 250  # Where DDS puts a domain's first participant.
WAYS_OUT = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS2_EASY_MODE",
    # These name files of the middleware's own, which may list peers and servers too.
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "CYCLONEDDS_URI",
)


def overriding_file(**values: object) -> str:
    """Return a file whose values win over those of earlier files. Empty text is left out."""
    given = {name: value for name, value in values.items() if value != ""}
    return _temporary_file({UNUSED_KEY: {"ros__parameters": given}})


def file_in_namespace(path: str, namespace: str) -> str:
    """Return a copy of a file of Nav2's, whose bare node names ROS would not match in a namespace.

    It has no comments, in which launch would expand `$(...)` too.
    """
    prefix = f"{namespace}/".lstrip("/")
    blocks = yaml.safe_load(Path(path).read_bytes())
    return _temporary_file(
        {
            key if f"{key}/".startswith(("/", prefix)) else prefix + key: block
            for key, block in blocks.items()
        }
    )


def full_namespace(pushed: str, asked: str) -> str:
    """Up to Kilted, Nav2's bringup pushes the namespace and also passes it as an argument."""
    pushed, asked = (f"/{name.strip('/')}".rstrip("/") for name in (pushed, asked))
    return (pushed if pushed.endswith(asked) else pushed + asked) or "/"


def _temporary_file(blocks: dict[str, object]) -> str:
    with NamedTemporaryFile("w", encoding="utf-8", suffix=".yaml", delete=False) as file:
        yaml.safe_dump(blocks, file, sort_keys=False, width=math.inf)
    atexit.register(os.unlink, file.name)
    return file.name


def stay_on_loopback() -> str:
    """Keep the ROS traffic of this process and its children on this machine.

    Call it before starting ROS. Return the commands with which a shell joins in.
    """
    cleared = [name for name in (*WAYS_OUT, "ROS_LOCALHOST_ONLY") if os.environ.pop(name, None)]
    start = os.getpid() % len(DOMAINS)
    unused = filter(_is_unused, (*DOMAINS[start:], *DOMAINS[:start]))
    settings = {
        "ROS_DOMAIN_ID": str(next(unused, DOMAINS[start])),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
    }
    if os.environ.get("ROS_DISTRO") == "humble":
        settings["ROS_LOCALHOST_ONLY"] = "1"
    os.environ.update(settings)
    export = " ".join(["export", *map("=".join, settings.items())])
    return f"unset {' '.join(cleared)}; {export}" if cleared else export


def _is_unused(domain: int) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", FIRST_PORT + PORTS_PER_DOMAIN * domain))
        except OSError:
            return False
    return True
