"""Telling a flagship outage, which says nothing about local answers, from failures that may hide wrong ones."""

from msgspec import Struct

from cascadegate.budget.evidence import Observation

_LONGEST_RUN = 32
_BY_CHANCE = 0.01
_MEMORY = 50


class Outages(Struct, array_like=True):
    """Holds failures back until their run ends. No bet can gain meanwhile, since only a comparison pays."""

    run: list[Observation] = []
    failure_rate: float = 0.3
    """Outside outages. It starts high, so that a new task excuses little."""

    def admit(self, event: Observation) -> list[Observation]:
        """The events that now count as evidence."""
        if event.comparison == "failed":
            if len(self.run) < _LONGEST_RUN:
                self.run.append(event)
            return []
        failures, self.run = self.run, []
        if failures and (len(failures) == _LONGEST_RUN or self.failure_rate ** (len(failures) - 1) < _BY_CHANCE):
            failures = []
        self.failure_rate += (len(failures) - (len(failures) + 1) * self.failure_rate) / _MEMORY
        return [*failures, event]
