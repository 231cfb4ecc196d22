"""Carry an uncertain range and bearing into x and y: by sampling, by Jacobian and by sigma points.

python -m benchmarks.linearization docs/images/linearization.png
"""

from __future__ import annotations

import math
import sys

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ekf_localizer.arrays import Floats
from ekf_localizer.filtering.kalman import Gaussian
from ekf_localizer.filtering.nonlinear import Model, tangent_fit, transform, unscented_fit
from ekf_localizer.geometry import polar_to_points

RANGE, RANGE_STD = 100.0, 5.0
BEARING = math.radians(45)
BEARING_STDS_IN_DEGREES = (25, 5)
SAMPLES, SAMPLES_DRAWN = 400_000, 1500
STYLES = {"sampled": "k-", "Jacobian": "C3-", "unscented": "C0--"}


def _jacobian(polar: Floats) -> Floats:
    distance, cos, sin = polar[0], math.cos(polar[1]), math.sin(polar[1])
    return np.array([[cos, -distance * sin], [sin, distance * cos]])


TO_POINT = Model(lambda polar: polar_to_points(*polar).T, _jacobian)


def experiment(bearing_std_in_degrees: float) -> tuple[Floats, dict[str, Gaussian]]:
    """Return the sampled points, and the Gaussian that each method gives for them."""
    stds = np.array([RANGE_STD, math.radians(bearing_std_in_degrees)])
    polar = Gaussian(np.array([RANGE, BEARING]), np.diag(stds**2))
    points = polar_to_points(*np.random.default_rng(0).normal(polar.mean, stds, (SAMPLES, 2)).T)
    return points, {
        "sampled": Gaussian(points.mean(axis=0), np.cov(points.T)),
        "Jacobian": transform(polar, TO_POINT, tangent_fit),
        "unscented": transform(polar, TO_POINT, unscented_fit),
    }


def radial(point: Gaussian) -> tuple[float, float]:
    """Return the mean and the standard deviation along the line of sight."""
    along = np.array([math.cos(BEARING), math.sin(BEARING)])
    return float(along @ point.mean), math.sqrt(along @ point.covariance @ along)


def _draw(axes: Axes, bearing_std_in_degrees: float) -> None:
    points, results = experiment(bearing_std_in_degrees)
    axes.plot(*points[:SAMPLES_DRAWN].T, ".", color="0.75", markersize=2)
    circle = polar_to_points(np.full(100, 2.0), np.linspace(0, math.tau, 100))
    for method, result in results.items():
        label = "{}: {:.1f} ± {:.1f}".format(method, *radial(result))
        print(f"± {bearing_std_in_degrees}°, {label}")
        ellipse = result.mean + circle @ np.linalg.cholesky(result.covariance).T
        (line,) = axes.plot(*ellipse.T, STYLES[method], linewidth=1.2, label=label)
        axes.plot(*result.mean, "+", color=line.get_color())
    axes.set(
        title=f"Range 100 ± 5, bearing 45° ± {bearing_std_in_degrees}°", xlabel="x", ylabel="y"
    )
    axes.set_aspect("equal", adjustable="datalim")
    axes.legend(title="Range of the mean ± radial σ", loc="lower left", frameon=False)


def main(path: str) -> None:
    figure = Figure(figsize=(10, 5), constrained_layout=True)
    for place, degrees in enumerate(BEARING_STDS_IN_DEGREES, 1):
        _draw(figure.add_subplot(1, 2, place), degrees)
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    main(sys.argv[1])
