"""The independent reference for every Jacobian."""

import numpy as np


def numerical_jacobian(function, point, step=1e-6):
    steps = step * np.eye(len(point))
    return np.transpose(
        [np.subtract(function(point + h), function(point - h)) / (2 * step) for h in steps]
    )
