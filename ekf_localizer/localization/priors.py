"""What is assumed of each calibration value before any data, and how fast it may change."""

from __future__ import annotations

from typing import NamedTuple

from ekf_localizer.motion import bicycle
from ekf_localizer.parameters.definitions import Parameters


class Prior(NamedTuple):
    mean: float
    std: float
    drift: float
    """The standard deviation of its change over an hour's driving."""

    def given(self, value: float | None) -> Prior:
        """Start from a value that `calibrate` or the user supplied, if there is one."""
        if value is None:
            return self
        return Prior(value, min(self.std * GIVEN_SHARE, self.drift), self.drift)


GIVEN_SHARE = 0.2  # of the doubt remains, or an hour's drift if that is less

SENSOR_PRIORS = {
    "range_scale": Prior(1.0, 0.01, 0.001),
    "range_bias": Prior(0.0, 0.03, 0.003),
    "latency": Prior(0.0, 0.15, 0.01),
    "sweep_error": Prior(0.0, 0.07, 0.002),
    "sideways_offset": Prior(0.0, 0.0001, 0.0001),
}
DETECTOR_PRIORS = SENSOR_PRIORS | {
    "range_scale": Prior(1.0, 0.02, 0.002),
    "range_bias": Prior(0.0, 0.08, 0.005),
    "sideways_offset": Prior(0.0, 0.02, 0.001),
}


def odometry_priors(parameters: Parameters) -> dict[str, Prior]:
    """Return the prior of each of `bicycle.CALIBRATION`, in that order."""
    priors = {
        "speed_scale": Prior(1.0, 0.05, 0.05),
        "speed_bias": Prior(0.0, 0.015, 0.005),
        "cornering_loss": Prior(0.0, 0.4, 0.1),
        "crab": Prior(0.0, 0.04, 0.01),
        "axle_offset": Prior(parameters.rear_axle_offset, 0.1, 0.005),
        "turn_scale": Prior(1.0, 0.1, 0.1),
        "turn_bias": Prior(0.0, 0.01, 0.02),
        "veer": Prior(0.0, 0.1, 0.05),
    }
    if parameters.wheelbase:
        # A car's wheels roll where they point. Its yaw errors are the steering's, and none at rest.
        priors["cornering_loss"] = Prior(0.0, 0.03, 0.01)
        priors["crab"] = Prior(0.0, 0.02, 0.005)
        priors["turn_bias"] = Prior(0.0, 0.001, 0.001)
        priors["veer"] = Prior(0.0, 0.01 / parameters.wheelbase, 0.005 / parameters.wheelbase)
    return {name: priors[name] for name in bicycle.CALIBRATION}
