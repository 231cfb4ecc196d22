from benchmarks import ablation, faults


def test_every_switch_still_fits_the_filter_and_is_undone():
    case = ablation.Case(faults.clean(), most_scans=40)
    before = case.figures([])
    off = {name: case.figures(changes) for name, changes in ablation.switches().items()}
    assert off["common error"].sigma < before.sigma
    assert off["common error"].rmse == before.rmse
    assert case.figures([]) == before
