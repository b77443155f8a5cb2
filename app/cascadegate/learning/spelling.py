"""Adds a text's spelling to its meaning. A sentence encoder blurs names, codes and words that it never saw."""

import hashlib
import math
import re
import zlib

import numpy as np

from cascadegate.learning.arrays import Floats, unit
from cascadegate.learning.encoder import Encoder

WIDTH = 256
SHARE = 0.2
"""Of the cosine between two texts."""

_WORD = re.compile(r"\w+")


class WithSpelling:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.fingerprint = hashlib.sha256(encoder.fingerprint + f"spelling {WIDTH} {SHARE}".encode()).digest()[:8]

    def encode(self, text: str) -> Floats | None:
        if (meaning := self._encoder.encode(text)) is None:
            return None
        return unit(np.concatenate([math.sqrt(1 - SHARE) * meaning, math.sqrt(SHARE) * _spelling(text)]))


def _spelling(text: str) -> Floats:
    """Words and their letter triples, hashed. Each has a random sign, so that collisions cancel out on average."""
    words = {f"<{word}>" for word in _WORD.findall(text.casefold())}
    pieces = words.union(word[start : start + 3] for word in words for start in range(len(word) - 2))
    hashes = np.array([zlib.crc32(piece.encode()) for piece in pieces], np.int64)
    return unit(np.bincount(hashes % WIDTH, (hashes >> 31) * 2 - 1, WIDTH).astype(np.float32))
