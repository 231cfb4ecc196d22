"""Keeps the ROS traffic of a demo, test or benchmark on this machine, and apart from any other."""

from __future__ import annotations

import os
import socket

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


def stay_on_loopback() -> str:
    """Set the environment for this process and its children. Call it before starting ROS.

    Return the commands with which a shell joins in.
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
