import re
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "ekf_localizer"
LAYERS = [
    "files",
    "filtering",
    "parameters",
    "motion",
    "landmarks",
    "detection",
    "measurements",
    "search",
    "localization",
    "tracking",
    "survey",
    "simulation",
    "messages",
    "bags",
    "replay",
    "check",
    "report",
    "ros",
    "cli",
]


def imports(files, pattern):
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    return set(re.findall(rf"^\s*(?:from|import) {pattern}", text, re.MULTILINE))


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_none_below_it(layer):
    used = imports((PACKAGE / layer).rglob("*.py"), r"ekf_localizer\.(\w+)")
    assert used.isdisjoint(LAYERS[LAYERS.index(layer) + 1 :])


def test_the_loose_modules_import_no_layer():
    assert imports(PACKAGE.glob("*.py"), r"ekf_localizer\.(\w+)").isdisjoint(LAYERS)


@pytest.mark.parametrize(
    ("library", "layer"), [("rclpy", "ros"), ("rosbags", "bags"), ("matplotlib", "report")]
)
def test_a_heavy_library_stays_in_its_layer(library, layer):
    others = (file for file in PACKAGE.rglob("*.py") if PACKAGE / layer not in file.parents)
    assert not imports(others, rf"{library}\b")
