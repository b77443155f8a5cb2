import numpy as np

from cascadegate.learning.arrays import unit
from cascadegate.learning.neighbours import Neighbours


def test_a_held_out_example_lies_where_a_new_state_would() -> None:
    vectors = unit(np.random.default_rng(0).standard_normal((30, 8)) + 1)
    labels, centre, rest = np.arange(30) // 10, vectors.mean(axis=0), np.delete(np.arange(30), 14)

    held_out = Neighbours(vectors, labels, centre).hold_out(np.array([14]))
    _, located = Neighbours(vectors[rest], labels[rest], centre).locate(vectors[[14]])

    for one, other in zip(held_out, located, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-5)
    np.testing.assert_allclose(located.closest, (vectors[rest] @ vectors[14]).max())
