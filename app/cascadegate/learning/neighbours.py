"""How a state lies among a task's examples."""

from typing import NamedTuple

import numpy as np

from cascadegate.learning.arrays import Floats, Integers, unit

BLOCK = 128


class Nearness(NamedTuple):
    """One row per state."""

    nearest: Floats
    """Per option, the cosine with its nearest example."""
    typical: Floats
    """Per option, the cosine with the mean of its examples."""
    scarcity: Floats
    """Per option, 1 if it has one example, and towards 0 with more."""
    closest: Floats
    """The largest cosine with any example, as the encoder gave them."""


class Neighbours:
    """Examples, sorted by label, with at least one for every option.

    They are seen from the centre of the task's traffic. That removes what all its states share, such as a topic or
    a template, and gives cosines the same scale for every encoder.
    """

    def __init__(self, vectors: Floats, labels: Integers, centre: Floats) -> None:
        self._centre, self._labels = centre, labels
        self._radii, self._along_centre = np.linalg.norm(vectors - centre, axis=1), vectors @ centre
        self.directions = unit(vectors - centre)
        self._starts = np.searchsorted(labels, np.arange(labels[-1] + 1))
        self._counts = np.bincount(labels).astype(np.float32)
        self._sums = np.add.reduceat(self.directions, self._starts)
        self._squared_sums = np.square(self._sums).sum(axis=1)

    def locate(self, vectors: Floats) -> tuple[Floats, Nearness]:
        """Also gives the cosines with all examples."""
        offsets = vectors - self._centre
        radii = np.sqrt(np.square(offsets).sum(axis=1))
        directions = offsets / np.maximum(radii, 1e-12)[:, None]
        cosines = directions @ self.directions.T
        typical = directions @ self._sums.T / np.sqrt(self._squared_sums + 1e-6)
        closest = self._closest(cosines, radii, offsets @ self._centre)
        return cosines, Nearness(self._nearest(cosines), typical, self._counts[None] ** -0.5, closest)

    def hold_out(self, rows: Integers) -> Nearness:
        """How each of these examples lies among the others."""
        blocks = [self._hold_out(rows[start : start + BLOCK]) for start in range(0, len(rows), BLOCK)]
        return Nearness(*map(np.concatenate, zip(*blocks, strict=True)))

    def _hold_out(self, rows: Integers) -> Nearness:
        cosines = self.directions[rows] @ self.directions.T
        cosines[np.arange(len(rows)), rows] = -1
        products = self.directions[rows] @ self._sums.T
        own = np.arange(len(self._sums)) == self._labels[rows, None]
        typical = (products - own) / np.sqrt(np.maximum(self._squared_sums + own * (1 - 2 * products), 1e-6))
        along_centre = self._along_centre[rows] - self._centre @ self._centre
        closest = self._closest(cosines, self._radii[rows], along_centre)
        return Nearness(self._nearest(cosines), typical, np.maximum(self._counts - own, 1) ** -0.5, closest)

    def _nearest(self, cosines: Floats) -> Floats:
        return np.maximum.reduceat(cosines, self._starts, axis=1)

    def _closest(self, cosines: Floats, radii: Floats, along_centre: Floats) -> Floats:
        # With centre c, x·y = (x - c)·(y - c) + y·c + (x - c)·c, which saves a second pass over the examples.
        closest: Floats = (cosines * self._radii * radii[:, None] + self._along_centre).max(axis=1) + along_centre
        return closest
