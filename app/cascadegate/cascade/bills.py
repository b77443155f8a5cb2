from collections.abc import Sequence

from cascadegate.config.backends import Price
from cascadegate.protocols.messages import estimate_tokens
from cascadegate.records import Spend

_MEMORY = 0.99


class Estimator:
    """What the flagship alone would have charged for a request."""

    def __init__(self, price: Price) -> None:
        self._price = price
        self._bytes = self._input_tokens = 0.0

    def baseline(self, size: int, whole: Spend | None, lower: Sequence[Spend], *, like_tokens: bool) -> float:
        """`whole` is a flagship call that took every item. With `like_tokens`, a lower rung's counts hold."""
        if whole:
            self._bytes = self._bytes * _MEMORY + size
            self._input_tokens = self._input_tokens * _MEMORY + whole.input_tokens
            return whole.cost
        for spend in reversed(lower):
            if spend.input_tokens and (like_tokens or not self._bytes):
                return self._price.of(spend.input_tokens, spend.output_tokens)
        return self._price.of(size * self._input_tokens / self._bytes if self._bytes else estimate_tokens(size), 0)
