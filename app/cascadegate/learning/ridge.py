"""Kernel ridge regression, with every example's leave-one-out prediction.

The Cholesky factor is inverted in blocks by matrix products. SciPy's LAPACK calls would hold the GIL for the whole
factorisation, and NumPy's have no triangular inverse.
"""

import numpy as np

from cascadegate.learning.arrays import Floats

BLOCK = 128


def kernel(cosines: Floats, sharpness: float) -> Floats:
    """The Gaussian kernel, for unit vectors."""
    similarities: Floats = np.exp((cosines - 1) * sharpness)
    return similarities


def solve(vectors: Floats, targets: Floats, noise: Floats, sharpness: float) -> tuple[Floats, Floats]:
    """Each example's weights, and what a fit without that example would predict for it."""
    weights = np.zeros_like(targets)
    inverse_diagonal = np.zeros(len(vectors), np.float32)
    for rows in _inverse_factor(vectors, noise, sharpness):
        end = rows.shape[1]
        weights[:end] += rows.T @ (rows @ targets[:end])
        inverse_diagonal[:end] += np.square(rows).sum(axis=0)
    return weights, targets - weights / inverse_diagonal[:, None]


def _inverse_factor(vectors: Floats, noise: Floats, sharpness: float) -> list[Floats]:
    """The lower triangular W for which WᵀW inverts the kernel matrix plus noise, as bands that end at the diagonal."""
    bands: list[Floats] = []
    for start in range(0, len(vectors), BLOCK):
        end = min(start + BLOCK, len(vectors))
        covariance = kernel(vectors[start:end] @ vectors[:end].T, sharpness)
        unexplained = covariance[:, start:] + np.diag(noise[start:end])
        band = np.zeros_like(covariance)
        np.fill_diagonal(band[:, start:], 1)
        for earlier in bands:
            width = earlier.shape[1]
            shared = covariance[:, :width] @ earlier.T
            unexplained -= shared @ shared.T
            band[:, :width] -= shared @ earlier
        bands.append(np.linalg.inv(np.linalg.cholesky(unexplained)) @ band)
    return bands
