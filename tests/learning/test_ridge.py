import numpy as np

from cascadegate.learning import ridge
from cascadegate.learning.arrays import unit


def test_the_blocked_solution_matches_refitting_without_each_example() -> None:
    random, count = np.random.default_rng(0), 2 * ridge.BLOCK + 7
    vectors = unit(random.standard_normal((count, 16), np.float32))
    targets = random.random((count, 3), np.float32)
    noise = random.uniform(0.02, 0.2, count).astype(np.float32)
    covariance = ridge.kernel(vectors @ vectors.T, 1.4).astype(np.float64) + np.diag(noise)

    weights, held_out = ridge.solve(vectors, targets, noise, 1.4)

    np.testing.assert_allclose(weights, np.linalg.solve(covariance, targets), atol=1e-3)
    for row in (0, ridge.BLOCK, count - 1):
        rest = np.delete(np.arange(count), row)
        refitted = covariance[row, rest] @ np.linalg.solve(covariance[np.ix_(rest, rest)], targets[rest])
        np.testing.assert_allclose(held_out[row], refitted, atol=1e-3)
