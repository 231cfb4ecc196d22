"""A simulated gyro, for the tests of the node and of bags alike."""

import numpy as np

from ekf_localizer.geometry import wrap

GYRO_BIAS = 0.015  # rad/s


def gyro_rates(scenario, until=np.inf):
    """Return the stamps and the z rates of a biased gyro that is upside down."""
    stamps = scenario.start_stamp + np.arange(0.003, min(until, scenario.duration), 0.01)
    turns = wrap(scenario.truth(stamps + 0.005)[:, 2] - scenario.truth(stamps - 0.005)[:, 2])
    rates = turns / 0.01 + GYRO_BIAS + np.random.default_rng(0).normal(0, 0.002, len(stamps))
    return list(zip(stamps.tolist(), (-rates).tolist(), strict=True))
