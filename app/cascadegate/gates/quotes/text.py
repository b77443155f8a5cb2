"""Text as tokens, which a quote may not cut, and as their atoms, which are compared without regard to whitespace."""

import re
import unicodedata
from collections.abc import Iterator

from cascadegate.gates.quotes.pacing import Pause, no_pause

CURRENCY_SIGNS = "$€£¥₹"
SCALES = {"thousand": 3, "lakh": 5, "million": 6, "mn": 6, "crore": 7, "billion": 9, "bn": 9, "trillion": 12}
NO_BREAK_SPACE = "\xa0"

_SLICE = 8192
_TOKENS_PER_PAUSE = 256
_EM_DASH = "\u2014"
_SAME_MARK = {
    "'": "`\xb4\u02bc\u2018\u2019\u201a\u201b\u2032\u2039\u203a",
    '"': "\xab\xbb\u201c\u201d\u201e\u201f\u2033",
    "-": "\u2010\u2011\u2012\u2013\u2212\ufe63",
    _EM_DASH: "\u2015",
    "...": "\u2026",
    NO_BREAK_SPACE: "\u2007\u2009\u202f",
    "": "\xad\u200b\u200c\u200d\u200e\u200f\u2060\ufeff",
}
_FULL_WIDTH = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
_PLAIN = _FULL_WIDTH | {ord(mark): plain for plain, marks in _SAME_MARK.items() for mark in marks}

# `\w` would leave out combining marks, and would make one word of a sentence in a script that has no spaces.
_NOT_IN_A_WORD = (
    r"\s\x00-\x2f\x3a-\x40\x5b-\x60\x7b-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u0e00-\u0eff\u1000-\u109f"
    r"\u1780-\u17ff\u2000-\u2bff\u2e00-\u9fff\ue000-\uf8ff\ufe00-\ufe6f\uff00-\uffff\U0001f000-\U0003ffff"
)
_ALNUM = f"[^{_NOT_IN_A_WORD}]"
_ATOM = re.compile(rf"(?:^\.)?\d++(?:[.,]\d++)*+|[^\d{_NOT_IN_A_WORD}]++|\S")


def _token_pattern(gap: str) -> re.Pattern[str]:
    currency = f"[{CURRENCY_SIGNS}]"
    return re.compile(
        rf"""
        (?: (?<!{_ALNUM}) (?<![)%-]) [-{_EM_DASH}] (?:{currency}\s?)? (?=\.?\d) )?     # -$5
        (?: \d{{1,3}} (?:{gap}\d{{3}}(?!\d))++ | {_ALNUM} | (?<!{_ALNUM}) (?<!\.) \.\d )  # 1 000, a, .5
        {_ALNUM}*+
        (?: (?: [-_@] | '(?!s\b) | (?<=\d) [.,:/] (?=\d) | (?<!\d) \. (?!\d) ) {_ALNUM}++ )*+  # non-stop, can't, 1,000
        (?: (?<=\d) (?:
            \s? [\xb2\xb3\xb9\xbc-\xbe\u2070-\u207f\u2150-\u215f]++ | [ ]\d/\d\d?(?![\d/])  # powers and fractions
            | \s (?:{"|".join(SCALES)}) \b
            | (?<=[.,]\d\d) - (?![\w{CURRENCY_SIGNS}-])                                  # a ledger's 5.00-
        ) )?
        | \( (?:{currency}\s?)? \d (?:[.,'\s]?\d){{0,24}} (?:\s?[%{CURRENCY_SIGNS}])? \)  # a ledger's (5.00)
        | --++
        | \S
        """,
        re.VERBOSE,
    )


class Tokenizer:
    def __init__(self, *, spaces_group_digits: bool) -> None:
        self._pattern = _token_pattern(f"[ {NO_BREAK_SPACE}]" if spaces_group_digits else NO_BREAK_SPACE)

    def tokens(self, text: str, pause: Pause = no_pause) -> Iterator[str]:
        for count, found in enumerate(self._pattern.finditer(_folded(text, pause)), 1):
            if not count % _TOKENS_PER_PAUSE:
                pause()
            yield found[0]

    def atoms(self, text: str, pause: Pause = no_pause) -> tuple[str, ...]:
        return tuple(atom for token in self.tokens(text, pause) for atom in atoms_of(token))


def atoms_of(token: str) -> list[str]:
    if token.isalpha():
        return [token]
    if token == _EM_DASH or not token.strip("-"):
        return ["-"]
    # A sign is not a dash, or "5 - 3" could be quoted as "-3".
    return ["\u2212", *_ATOM.findall(token[1:])] if token[0] in ("-", _EM_DASH) else _ATOM.findall(token)


def _folded(text: str, pause: Pause) -> str:
    """NFKC is not used, since it would turn ten squared into 102."""
    slices = []
    for start in range(0, len(text), _SLICE):
        slices.append(unicodedata.normalize("NFD", text[start : start + _SLICE].translate(_PLAIN).casefold()))
        pause()
    return "".join(slices)
