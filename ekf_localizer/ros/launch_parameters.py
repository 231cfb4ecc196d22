"""The parameter files that the launch files pass on. They need neither launch nor rclpy."""

from __future__ import annotations

import atexit
import math
import os
from pathlib import Path
from tempfile import NamedTemporaryFile

import yaml

# ROS gathers the blocks of all files by their keys, and a key that came first loses. So a later
# file wins only under a key that no earlier one has. This one matches every node, as /** does.
UNUSED_KEY = "/**/**"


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
