import numpy as np

from ekf_localizer.filtering.steps import Transition


def transition(leading, kept, axes, shares, known=0.0):
    step = Transition(*leading.shape, len(shares))
    values = leading, kept, axes, shares, shares.sum(axis=0) + known
    for name, value in zip(("leading", "kept", "axes", "shares", "variances"), values, strict=True):
        np.asarray(getattr(step, name))[:] = value
    return step
