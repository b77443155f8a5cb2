"""Whether a quote is where the answer says that it is."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from cascadegate.gates.quotes.pacing import Pause
from cascadegate.gates.quotes.search import Phrase
from cascadegate.gates.quotes.text import Tokenizer

_CONTEXT = 32
_MOST_CHARACTERS_PER_QUOTED = 64


def cited_ids(value: Any) -> list[str]:
    """One id or a list of them, as text. Empty if any is neither text nor a whole number."""
    ids = value if isinstance(value, list) else [value]
    return [str(one) for one in ids] if all(type(one) in (str, int) for one in ids) else []


def passages_by_id(messages: Sequence[str], pattern: re.Pattern[str], pause: Pause) -> dict[str, list[str]]:
    """A passage runs from its id to the next one, or to the end of the message."""
    passages = defaultdict(list)
    for message in messages:
        found = pattern.finditer(message)
        current = next(found, None)
        while current:
            following = next(found, None)
            end = following.start() if following else len(message)
            passages[current[1 if pattern.groups else 0]].append(message[current.end() : end])
            current = following
            pause()
    return dict(passages)


def lies_at(quote: Phrase, start: Any, end: Any, messages: Sequence[str], tokenizer: Tokenizer, pause: Pause) -> bool:
    if type(start) is not int or type(end) is not int or start < 0:
        return False
    if not 0 < end - start <= _MOST_CHARACTERS_PER_QUOTED * sum(map(len, quote)):
        return False
    for message in messages:
        if end <= len(message) and tokenizer.atoms(message[start:end], pause) == quote:
            parts = message[max(0, start - _CONTEXT) : start], message[start:end], message[end : end + _CONTEXT]
            # Offsets that cut a token make the parts read differently from the whole.
            apart = [token for part in parts for token in tokenizer.tokens(part, pause)]
            if apart == list(tokenizer.tokens("".join(parts), pause)):
                return True
    return False
