"""Seeded traffic through a controller, with the proxy's part played as the server plays it."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Comparison, Observation, Terms, Ticket


class Item(NamedTuple):
    scores: tuple[float, ...]
    differs: bool
    local: str | None = None
    flagship: str | None = None
    local_model: str = "small"
    flagship_model: str = "big"
    fails: bool = False
    """The flagship's call fails, if it is made."""


Rung = Callable[[Random, int], Item]
"""Draws the item at a position in the run."""


@dataclass
class Run:
    controller: Controller
    items: list[Item] = field(default_factory=list)
    tried: list[bool] = field(default_factory=list)
    shipped: list[bool] = field(default_factory=list)

    def wrong(self, start: int = 0) -> int:
        return sum(
            item.differs and shipped for item, shipped in zip(self.items[start:], self.shipped[start:], strict=True)
        )

    def error_rate(self, start: int = 0) -> float:
        return self.wrong(start) / len(self.items[start:])

    def local_share(self, start: int = 0) -> float:
        return sum(self.shipped[start:]) / len(self.shipped[start:])

    def missed(self, outcome: str, start: int = 0) -> float:
        pairs = zip(self.items[start:], self.shipped[start:], strict=True)
        misses = [item.differs and shipped for item, shipped in pairs if item.flagship == outcome]
        return sum(misses) / len(misses)


def settle(ticket: Ticket, item: Item, chance: float, asked: bool) -> Observation:
    if not asked or item.fails:
        return Observation(ticket, chance, "failed" if asked else "unseen")
    comparison: Comparison = "differs" if item.differs else "agrees"
    return Observation(ticket, chance, comparison, item.flagship, item.flagship_model)


def _handle(controller: Controller, item: Item, random: Random, run: Run) -> Observation | None:
    event = None
    if random.random() < controller.sample_rate:
        ticket = controller.judge(item.scores, item.local, item.local_model)
        chance = ticket.audit_rate if ticket.accepted else 1.0
        event = settle(ticket, item, chance, asked=random.random() < chance)
    run.items.append(item)
    run.tried.append(event is not None)
    run.shipped.append(event is not None and event.ticket.accepted and event.comparison in ("unseen", "failed"))
    return event


def simulate(start: Terms | Controller, rung: Rung, length: int, seed: int = 0) -> Run:
    controller = Controller(start) if isinstance(start, Terms) else start
    random, run = Random(seed), Run(controller)
    for position in range(length):
        if event := _handle(controller, rung(random, position), random, run):
            controller.observe(event)
    return run


def simulate_replicas(terms: Terms, rung: Rung, length: int, seed: int = 0) -> Run:
    """Two replicas that merge through a stored dump in turn, with comparisons up to 300 items late."""
    replicas = [Controller(terms), Controller(terms)]
    pending: list[list[Observation]] = [[], []]
    in_flight: list[tuple[int, int, Observation]] = []
    random, run, stored = Random(seed), Run(replicas[0]), replicas[0].dump()
    for position in range(length):
        if event := _handle(replicas[position % 2], rung(random, position), random, run):
            delay = 0 if event.comparison == "unseen" else random.randrange(300)
            heapq.heappush(in_flight, (position + delay, position, event))
        while in_flight and in_flight[0][0] <= position:
            _, origin, event = heapq.heappop(in_flight)
            replicas[origin % 2].observe(event)
            pending[origin % 2].append(event)
        if position % 75 == 0:
            index = position % 2
            run.controller = replicas[index] = Controller.load(terms, stored)
            for event in pending[index]:
                run.controller.observe(event)
            stored, pending[index] = run.controller.dump(), []
    return run
