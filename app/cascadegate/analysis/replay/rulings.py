"""A stored item, ruled again under other bars."""

import random
from collections import OrderedDict

from msgspec import Struct

from cascadegate.budget.controller import Controller
from cascadegate.budget.evidence import Observation, Ticket
from cascadegate.config.routes import RouteConfig
from cascadegate.gates.bars import Bar, BarTable
from cascadegate.protocols.base import Item
from cascadegate.reasons import Reason
from cascadegate.records import ItemRecord, Step


class Ruling(Struct, gc=False):
    item: ItemRecord
    accepted: Step | None = None
    reason: Reason | None = None
    """Why the item goes to the flagship."""
    chance: float = 1.0
    """That the flagship is asked."""
    fixed: bool = True
    waits: bool = False
    """The caller waits for a lower rung."""
    tickets: list[tuple[Controller, Ticket, Step]] = []


class Rulings:
    """Budgets start afresh, and learn only from the comparisons that the store holds."""

    def __init__(self, config: RouteConfig, most_tasks: int, seed: int) -> None:
        self._gate = config.gate
        self._lower = config.ladder[:-1]
        self._bars = BarTable(config.gate, len(self._lower))
        self._most_tasks = most_tasks
        self._controllers: OrderedDict[object, Controller] = OrderedDict()
        self._random = random.Random(seed)

    @property
    def budgeted(self) -> bool:
        return bool(self._controllers)

    def of(self, items: list[ItemRecord]) -> list[Ruling]:
        rulings = [self._rule(item) for item in items]
        # As in the proxy, one coin audits the whole request.
        budget_rate = max((one.chance for one in rulings if one.accepted and not one.fixed), default=0.0)
        coin = self._random.random()
        for ruling in rulings:
            if ruling.accepted:
                ruling.chance = ruling.chance if ruling.fixed else budget_rate
                if coin < ruling.chance:
                    ruling.accepted, ruling.reason = None, "audit"
            for controller, ticket, step in ruling.tickets:
                controller.observe(_observation(ruling, ticket, step, coin))
        return rulings

    def _rule(self, item: ItemRecord) -> Ruling:
        bar = self._bars.of(Item(item.id, item.kind, b""))
        ruling = Ruling(item, reason=item.reason, fixed=bool(bar.fixed))
        own = self._gate.questions.get(item.id)
        if own.skip_local if own and own.skip_local is not None else item.id in self._gate.skip_local:
            ruling.reason = "skip_local"
            return ruling
        for step in item.steps:
            if step.backend in self._lower and not ruling.accepted:
                self._try(ruling, bar, step)
        return ruling

    def _try(self, ruling: Ruling, bar: Bar, step: Step) -> None:
        shadow, audit_rate = self._gate.mode == "shadow", self._gate.audit_rate
        reason: Reason | None = None if step.scores else step.reason or "no_score"
        if bar.fixed:
            reason = reason or bar.ruling(step.level, min(step.scores))
        else:
            controller = self._controller(step, ruling.item, bar)
            shadow = shadow or controller.state != "serving"
            if step.comparison:
                outcome = None if ruling.item.kind == "completion" else step.decision
                ticket = controller.judge(step.scores, outcome, step.model)
                ruling.tickets.append((controller, ticket, step))
                reason, audit_rate = reason or (None if ticket.accepted else "low_score"), ticket.audit_rate
            else:
                reason = reason or "no_score"
        ruling.waits = ruling.waits or not shadow
        ruling.reason = "shadow" if shadow else reason
        if not ruling.reason:
            ruling.accepted, ruling.chance = step, audit_rate

    def _controller(self, step: Step, item: ItemRecord, bar: Bar) -> Controller:
        key = (step.backend, item.kind, bar.identity) if self._gate.task == "route" else step.task
        if key not in self._controllers:
            self._controllers[key] = Controller(bar.terms)
            if len(self._controllers) > self._most_tasks:
                self._controllers.popitem(last=False)
        self._controllers.move_to_end(key)
        return self._controllers[key]


def _observation(ruling: Ruling, ticket: Ticket, step: Step, coin: float) -> Observation:
    """Stored comparisons are thinned to the rate at which these bars would make them."""
    chance = min(step.chance, ruling.chance)
    if step.comparison in (None, "unseen") or coin * step.chance >= chance:
        return Observation(ticket, chance, "unseen")
    item = ruling.item
    outcome = item.decision if item.kind != "completion" and step.comparison != "failed" else None
    return Observation(ticket, chance, step.comparison or "unseen", outcome)
