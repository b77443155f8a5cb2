"""How sure a model was of its least sure token."""

import math
from operator import itemgetter
from typing import Any

_LOGPROB = itemgetter("logprob")


def weakest(logprobs: Any) -> float | None:
    """The lowest logprob in a choice's `logprobs`, in the chat or the completions format. Whitespace does not count."""
    if not isinstance(logprobs, dict):
        return None
    try:
        if content := logprobs.get("content"):
            if _counts(lowest := min(content, key=_LOGPROB)):
                return float(lowest["logprob"])
            values = list(map(_LOGPROB, filter(_counts, content)))
        else:
            tokens, given = logprobs.get("tokens") or (), logprobs.get("token_logprobs") or ()
            values = [value for token, value in zip(tokens, given, strict=True) if not token.isspace()]
        return float(min(values)) if values else None
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        return -math.inf


def _counts(entry: Any) -> bool:
    return not (entry.get("token") or "").isspace()


def probability(logprobs: Any) -> float | None:
    """A mean would let easy tokens hide the one that matters, so the weakest stands for the answer."""
    lowest = weakest(logprobs)
    # Speculative decoding reports 0 for every token, which is no evidence at all.
    return None if lowest is None or lowest >= 0 else math.exp(lowest)
