"""Every quote found in one pass over a text: Aho-Corasick, with atoms for letters."""

from collections import deque
from collections.abc import Iterable, Sequence

from cascadegate.errors import GateError
from cascadegate.gates.quotes.pacing import Pause, no_pause
from cascadegate.gates.quotes.text import atoms_of

Phrase = tuple[str, ...]
"""A sequence of atoms."""

_ROOT = 0
_STEPS_PER_PAUSE = 1024
_MOST_CUT_MATCHES = 1_000_000
"""Matches that start inside a token are the only work that could outgrow the text."""


class Search:
    def __init__(self, phrases: Iterable[Phrase], pause: Pause = no_pause) -> None:
        self.found: dict[Phrase, Sequence[str]] = {}
        """Each phrase's first occurrence, as the text's own tokens."""
        self._pause = pause
        self._cut_matches = 0
        self._next: list[dict[str, int]] = [{}]
        self._missing = {self._add(phrase): phrase for phrase in phrases if phrase}
        self._fallback = [_ROOT] * len(self._next)
        self._shorter = [_ROOT] * len(self._next)
        """For each state, a suffix of it, with no missing phrase between the two."""
        self._link()

    @property
    def done(self) -> bool:
        return not self._missing

    def read(self, tokens: Iterable[str]) -> None:
        """No phrase matches across two calls."""
        state, atoms_read = _ROOT, 0
        recent: list[str] = []
        token_at: dict[int, int] = {}
        for token in tokens:
            token_at[atoms_read] = len(recent)
            recent.append(token)
            for atom in atoms_of(token):
                state = self._step(state, atom)
                atoms_read += 1
                if not atoms_read % _STEPS_PER_PAUSE:
                    self._pause()
            if state == _ROOT:
                recent.clear()
                token_at.clear()
                continue
            end = self._longest_missing(state)
            while end != _ROOT:
                if (start := token_at.get(atoms_read - len(self._missing[end]))) is not None:
                    self.found[self._missing.pop(end)] = recent[start:]
                else:
                    self._count_cut_match()
                end = self._longest_missing(self._shorter[end])
            if not self._missing:
                return

    def _add(self, phrase: Phrase) -> int:
        state = _ROOT
        for atom in phrase:
            state = self._next[state].setdefault(atom, len(self._next))
            if state == len(self._next):
                self._next.append({})
                if not state % _STEPS_PER_PAUSE:
                    self._pause()
        return state

    def _link(self) -> None:
        queue = deque(self._next[_ROOT].values())
        while queue:
            state = queue.popleft()
            for atom, child in self._next[state].items():
                self._fallback[child] = self._shorter[child] = self._step(self._fallback[state], atom)
                queue.append(child)
            if not state % _STEPS_PER_PAUSE:
                self._pause()

    def _step(self, state: int, atom: str) -> int:
        while state != _ROOT and atom not in self._next[state]:
            state = self._fallback[state]
        return self._next[state].get(atom, _ROOT)

    def _longest_missing(self, state: int) -> int:
        passed = []
        while state != _ROOT and state not in self._missing:
            passed.append(state)
            state = self._shorter[state]
        for one in passed:
            self._shorter[one] = state
        return state

    def _count_cut_match(self) -> None:
        self._cut_matches += 1
        if self._cut_matches > _MOST_CUT_MATCHES:
            raise GateError("the quotes match inside other words too often to be searched")
        if not self._cut_matches % _STEPS_PER_PAUSE:
            self._pause()
