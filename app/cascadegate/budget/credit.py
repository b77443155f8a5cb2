"""Budget that went unspent, and pays for serving a bar that is only earned for a looser one.

The promise is about all answers, and those in shadow or audited are the flagship's. So young tasks, whose evidence
earns the least, have the most to spare.
"""

from msgspec import Struct

from cascadegate.budget.evidence import Observation

STRETCH = 1.3
"""The looser budget, as a multiple of `max_error`."""
_MOST_SAVED = 500
"""In items' worth of budget, so that a long clean past cannot pay for a long bad stretch."""


class Credit(Struct, array_like=True):
    balance: float = 0.0
    """In differing answers. Items are charged what their bars were earned for, never an estimate."""

    def enter(self, event: Observation, max_error: float) -> None:
        self.balance += max_error - event.ticket.risk
        if event.comparison == "failed" and event.ticket.accepted:
            self.balance -= 1  # the local answer shipped after all
        if self.balance > _MOST_SAVED * max_error:
            self.balance = _MOST_SAVED * max_error

    def covers(self, items: int, max_error: float) -> bool:
        return self.balance >= items * (STRETCH - 1) * max_error
