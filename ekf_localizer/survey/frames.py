"""Planar geometry for many poses at once. Poses are rows of x, y and an unwrapped yaw."""

from __future__ import annotations

import numpy as np

from ekf_localizer.arrays import Floats
from ekf_localizer.geometry import polar_to_points


def rotations(yaws: Floats) -> Floats:
    """Return the (..., 3, 3) matrices that turn a change of pose by each yaw."""
    matrices = np.zeros((*np.shape(yaws), 3, 3))
    matrices[..., 0, 0] = matrices[..., 1, 1] = np.cos(yaws)
    matrices[..., 1, 0] = np.sin(yaws)
    matrices[..., 0, 1] = -matrices[..., 1, 0]
    matrices[..., 2, 2] = 1.0
    return matrices


def levers(offsets: Floats) -> Floats:
    """Return the (..., 3, 3) matrices that carry a change of pose to a point this far from it."""
    matrices = np.zeros((*offsets.shape[:-1], 3, 3)) + np.eye(3)
    matrices[..., 0, 2], matrices[..., 1, 2] = -offsets[..., 1], offsets[..., 0]
    return matrices


def apply(matrices: Floats, vectors: Floats) -> Floats:
    """Return each matrix times its vector."""
    products: Floats = np.einsum("...ij,...j->...i", matrices, vectors)
    return products


def compose(parents: Floats, children: Floats) -> Floats:
    return parents + apply(rotations(parents[..., 2]), children)


def project(sensors: Floats, measured: Floats) -> Floats:
    """Return the (n, 2) points that these sensors measured at these ranges and bearings."""
    return sensors[..., :2] + polar_to_points(measured[:, 0], measured[:, 1] + sensors[..., 2])
