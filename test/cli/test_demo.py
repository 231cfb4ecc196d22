import base64
import json
import re
from dataclasses import replace
from importlib.util import find_spec

from ekf_localizer.cli import demo
from ekf_localizer.cli.main import main
from ekf_localizer.simulation.catalogue import make_scenario


def test_without_ros_the_demo_runs_in_process_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "find_spec", lambda name: name != "rclpy" and find_spec(name))
    monkeypatch.setattr(
        demo, "make_scenario", lambda name: replace(make_scenario(name), duration=8)
    )
    assert main(["demo", "--output", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "no ROS" in printed
    assert "dead reckoning" in printed
    accuracy = json.loads((tmp_path / "summary.json").read_text())["accuracy"]
    assert accuracy["position_rmse"] < 0.1 * accuracy["dead_reckoning_position_rmse"]
    page = (tmp_path / "report.html").read_text()
    from_above = base64.b64decode(re.findall(r"svg\+xml;base64,([\w+/=]+)", page)[0]).decode()
    assert ">wall<" in from_above
    assert ">landmark<" in from_above
