"""Time `load_map` beside libyaml's own loader: `python -m benchmarks.map_loading`."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml

from ekf_localizer.landmarks.map import Landmark, LandmarkMap
from ekf_localizer.landmarks.map_file import format_map, load_map

LANDMARKS = 100_000
SITE_WIDTH = 3000.0


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main() -> None:
    places = np.random.default_rng(0).uniform(0, SITE_WIDTH, (LANDMARKS, 2)).tolist()
    posts = (Landmark(id_, x, y, 0.05, reflective=True) for id_, (x, y) in enumerate(places, 1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.yaml")
        path.write_text(format_map(LandmarkMap(posts)), "utf-8")
        ours = cpu_seconds(lambda: load_map(path))
        floor = cpu_seconds(lambda: yaml.load(path.read_bytes(), yaml.CSafeLoader))
    print(f"{LANDMARKS:,} landmarks: {ours:.1f} s, CSafeLoader {floor:.1f} s, {ours / floor:.2f}×")


if __name__ == "__main__":
    main()
