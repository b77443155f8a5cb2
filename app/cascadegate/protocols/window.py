"""Signs that a server cut a prompt to fit its window and said nothing."""

from collections.abc import Sequence

SMALLEST_WINDOW = 256
_BYTES_IN_A_SMALL_WINDOW = 6000
_MOST_BYTES_PER_TOKEN = 6


def size_of(texts: Sequence[str]) -> int:
    return sum(len(text) if text.isascii() else len(text.encode()) for text in texts)


def lost_text(texts: Sequence[str], tokens_read: int, *, droppable: bool = False) -> bool:
    """Whether `tokens_read` is too few for these texts under any tokenizer.

    A cut prompt still fills a window. Only where whole messages are `droppable` can a very small count be real.
    """
    size = size_of(texts)
    if tokens_read < SMALLEST_WINDOW and not (tokens_read and droppable and size > _BYTES_IN_A_SMALL_WINDOW):
        return False
    if tokens_read * 4 >= size:
        return False
    if tokens_read * _MOST_BYTES_PER_TOKEN < size:
        return True
    return tokens_read < sum(text.count(" ") - 2 * text.count("  ") for text in texts)


def fills_a_window(tokens_read: int) -> bool:
    """Windows are multiples of 1,024 tokens, and a cut prompt lands on one, give or take the tokens a server keeps."""
    return tokens_read > 1000 and (tokens_read + 4) % 1024 <= 8
