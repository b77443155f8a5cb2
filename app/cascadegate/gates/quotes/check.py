import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from cascadegate.config import checks
from cascadegate.gates.base import Candidate, Effort
from cascadegate.gates.quotes.citations import cited_ids, lies_at, passages_by_id
from cascadegate.gates.quotes.claims import Claim, ClaimPath
from cascadegate.gates.quotes.pacing import Pause, no_pause, off_the_loop
from cascadegate.gates.quotes.search import Phrase, Search
from cascadegate.gates.quotes.values import Passage, Reader
from cascadegate.jsontext import decode_or
from cascadegate.reasons import Reason

_CHARACTERS_WORTH_A_THREAD = 2048


class QuotesCheck:
    effort = Effort.SEARCH

    def __init__(self, config: checks.QuotesCheck) -> None:
        self._config = config
        self._path = ClaimPath(config.path)
        self._reader = Reader(config)
        self._tokenizer = self._reader.tokenizer
        self._id_pattern = re.compile(config.id_pattern) if config.id_pattern else None

    async def check(self, candidate: Candidate) -> Reason | None:
        texts, messages = candidate.answer.texts, candidate.call.sources()
        if sum(map(len, texts)) + sum(map(len, messages)) < _CHARACTERS_WORTH_A_THREAD:
            return self.failure(texts, messages)
        return await off_the_loop(partial(self.failure, texts, messages))

    def failure(self, texts: Sequence[str], messages: Sequence[str], pause: Pause = no_pause) -> Reason | None:
        by_text = [self._path.claims(text, pause) for text in texts]
        if not by_text or not all(by_text):
            return "quote"
        claims = [claim for some in by_text for claim in some]
        quotes = [self._tokenizer.atoms(claim.quote, pause) for claim in claims]
        found = self._find(quotes, _with_decoded_strings(messages), pause)
        if not all(quote in found for quote in quotes):
            return "quote"
        if key := self._config.value:
            for claim, quote in zip(claims, quotes, strict=True):
                if not Passage(found[quote], self._reader, pause).holds(claim.fields.get(key)):
                    return "quote_value"
        if self._config.offsets and not self._offsets_hold(claims, quotes, messages, pause):
            return "citation"
        if self._config.id and not self._ids_hold(claims, quotes, messages, pause):
            return "citation"
        return None

    def _find(self, phrases: Iterable[Phrase], texts: Iterable[str], pause: Pause) -> Mapping[Phrase, Sequence[str]]:
        search = Search(phrases, pause)
        for text in texts:
            search.read(self._tokenizer.tokens(text, pause))
            if search.done:
                break
        return search.found

    def _offsets_hold(
        self, claims: Sequence[Claim], quotes: Sequence[Phrase], messages: Sequence[str], pause: Pause
    ) -> bool:
        assert self._config.offsets
        start, end = self._config.offsets
        return all(
            lies_at(quote, claim.fields.get(start), claim.fields.get(end), messages, self._tokenizer, pause)
            for claim, quote in zip(claims, quotes, strict=True)
        )

    def _ids_hold(
        self, claims: Sequence[Claim], quotes: Sequence[Phrase], messages: Sequence[str], pause: Pause
    ) -> bool:
        assert self._config.id
        cited = [cited_ids(claim.fields.get(self._config.id)) for claim in claims]
        if not all(cited):
            return False
        quotes_by_id = defaultdict(list)
        for ids, quote in zip(cited, quotes, strict=True):
            for one in ids:
                quotes_by_id[one].append(quote)
        if not self._id_pattern:
            phrases = {self._tokenizer.atoms(one, pause) for one in quotes_by_id}
            return len(self._find(phrases, messages, pause)) == len(phrases)
        passages = passages_by_id(messages, self._id_pattern, pause)
        if not quotes_by_id.keys() <= passages.keys():
            return False
        found = {one: self._find(wanted, passages[one], pause) for one, wanted in quotes_by_id.items()}
        return all(any(quote in found[one] for one in ids) for ids, quote in zip(cited, quotes, strict=True))


def _with_decoded_strings(messages: Sequence[str]) -> Iterator[str]:
    """A tool's result is often JSON, and a model quotes its strings without their escapes."""
    yield from messages
    pending: list[Any] = [decode_or(message) for message in messages if "\\" in message]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
