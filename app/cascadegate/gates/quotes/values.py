"""Whether an extracted value occurs in the tokens that its quote matched."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from cascadegate.config.checks import QuotesCheck
from cascadegate.gates.quotes.dates import as_date, dates_in
from cascadegate.gates.quotes.numbers import CURRENCY_CODES, Numbers
from cascadegate.gates.quotes.pacing import Pause
from cascadegate.gates.quotes.search import Search
from cascadegate.gates.quotes.text import CURRENCY_SIGNS, Tokenizer

_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d*)(?:\.\d+)?")
_CURRENCIES = {*CURRENCY_SIGNS, *CURRENCY_CODES}


class Reader:
    """A check's way of reading text."""

    def __init__(self, config: QuotesCheck) -> None:
        self.tokenizer = Tokenizer(spaces_group_digits=" " in (config.number_format or " "))
        self.numbers = Numbers(config)
        self.date_order = config.date_order


class Passage:
    """The request's own tokens are read, and not the quote's, whose spacing could make two numbers of one."""

    def __init__(self, tokens: Sequence[str], reader: Reader, pause: Pause) -> None:
        self._tokens = tokens
        self._reader = reader
        self._pause = pause

    def holds(self, value: Any) -> bool:
        """A list or an object is held when everything in it is."""
        leaves = list(_leaves(value))
        phrases = {leaf: self._reader.tokenizer.atoms(leaf, self._pause) for leaf in leaves if isinstance(leaf, str)}
        search = Search(phrases.values(), self._pause)
        search.read(self._tokens)
        verbatim = {leaf for leaf, phrase in phrases.items() if phrase in search.found}
        return all(
            leaf in verbatim or self._holds_by_value(leaf)
            if isinstance(leaf, str)
            else type(leaf) in (int, Decimal) and leaf in self._numbers
            for leaf in leaves
        )

    def _holds_by_value(self, text: str) -> bool:
        reader = self._reader
        tokens = list(reader.tokenizer.tokens(text, self._pause))
        if named := as_date(tokens, reader.date_order):
            return named in self._dates
        rest = [token for token in tokens if token not in _CURRENCIES]
        # The number is compared by value, but its currency must be the quote's.
        currencies = {one for one in _CURRENCIES if any(one in token for token in tokens)}
        if len(rest) != 1 or not currencies <= self._currencies or any(map(str.isalpha, rest[0])):
            return False
        number = Decimal(rest[0]) if _JSON_NUMBER.fullmatch(rest[0]) else reader.numbers.read(rest[0])
        return number is not None and number in self._numbers

    @cached_property
    def _numbers(self) -> set[Decimal | None]:
        return {self._reader.numbers.read(token) for token in self._tokens if not token.isalpha()}

    @cached_property
    def _dates(self) -> set[object]:
        return set(dates_in(self._tokens, self._reader.date_order))

    @cached_property
    def _currencies(self) -> set[str]:
        text = " ".join(self._tokens)
        return {one for one in _CURRENCIES if one in text}


def _leaves(value: Any) -> Iterator[Any]:
    if value and isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _leaves(child)
    else:
        yield value
