import pytest

from benchmarks import ablation, faults


@pytest.mark.parametrize("edits", ablation.switches().values(), ids=ablation.switches())
def test_every_switch_still_fits_the_source(edits):
    for path, text in ablation.edited(edits).items():
        assert text != (ablation.CHECKOUT / path).read_text(encoding="utf-8")
        compile(text, path, "exec")


def test_a_switch_acts_and_the_source_gives_the_same_poses_uncompiled(tmp_path):
    drives, edits = {"": ablation.Case(faults.clean(), 20)}, ablation.switches()["common error"]
    off = ablation.figures_with(edits, drives, tmp_path / "copy", compiled=False)[""]
    on = drives[""].figures()
    assert off.sigma < on.sigma
    assert off.rmse == pytest.approx(on.rmse, rel=1e-6)
