"""Keeps the ROS traffic of a demo, test or benchmark on this machine, and apart from any other."""

from __future__ import annotations

import os
import socket

DOMAINS = range(20, 101)  # Above those that people pick, and below the ephemeral ports.
FIRST_PORT, PORTS_PER_DOMAIN = 7410, 250  # Where DDS puts a domain's first participant.


def stay_on_loopback() -> None:
    """Set the environment for this process and its children. Call it before starting ROS."""
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    start = os.getpid() % len(DOMAINS)
    unused = filter(_is_unused, (*DOMAINS[start:], *DOMAINS[:start]))
    os.environ["ROS_DOMAIN_ID"] = str(next(unused, DOMAINS[start]))


def _is_unused(domain: int) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", FIRST_PORT + PORTS_PER_DOMAIN * domain))
        except OSError:
            return False
    return True
