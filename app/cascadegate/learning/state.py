"""Writes a request's state as the text that the encoder reads."""

from collections.abc import Iterator

MAX_CHARACTERS = 16_384


def render(state: object) -> str | None:
    """Text as it is, and JSON as `name: value` lines. None if too long, which is known without reading it all."""
    pieces, size = [], 0
    for piece in _pieces(state):
        # An empty piece counts too, or a million empty lists would all be visited.
        size += len(piece) or 1
        if size > MAX_CHARACTERS:
            return None
        pieces.append(piece)
    # JSON can carry half a surrogate pair, which no tokenizer takes.
    return "".join(pieces).strip().encode(errors="replace").decode()


def _pieces(state: object) -> Iterator[str]:
    pending: list[Iterator[tuple[object, object]]] = [iter([(None, state)])]
    while pending:
        entry = next(pending[-1], None)
        if entry is None:
            pending.pop()
            continue
        name, value = entry
        yield "" if name is None else f"{_words(str(name)[:MAX_CHARACTERS])}: "
        if isinstance(value, dict):
            # Key order is not meaning. An object too large to be read is not worth sorting.
            pending.append(iter(value.items() if len(value) > MAX_CHARACTERS else sorted(value.items())))
        elif isinstance(value, list | tuple):
            pending.append((None, element) for element in value)
        else:
            yield "" if value is None else str(value)
            yield "\n"


def _words(name: str) -> str:
    return name.replace("_", " ")
