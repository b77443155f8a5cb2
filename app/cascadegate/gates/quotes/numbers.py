"""What number a token stands for. One that could stand for two stands for none."""

import re
from decimal import Decimal

from cascadegate.config.checks import QuotesCheck
from cascadegate.gates.quotes.text import CURRENCY_SIGNS, NO_BREAK_SPACE, SCALES

CURRENCY_CODES = ("usd", "eur", "gbp", "chf", "jpy", "cny", "cad", "aud", "inr")

_LONGEST = 64
_SCALES = SCALES | {"k": 3}
# A bare "m" is missing on purpose: it may be metres or millions.
_MEASURES = "kg|mg|g|lbs?|oz|km|cm|mm|ft|ml|l|kwh?|[kmgt]b|ms|min|h|pcs|x|st|nd|rd|th|-[a-z]{3,}"
_CURRENCY = f"[{CURRENCY_SIGNS}]|{'|'.join(CURRENCY_CODES)}"
_AMOUNT = re.compile(
    rf"(?P<minus>[-\u2014])?(?:(?:{_CURRENCY})\s?)?(?P<digits>\.?\d(?:[.,'\s]?\d)*)"
    rf"(?:(?P<ledger_minus>-)|\s?(?:(?P<scale>{'|'.join(_SCALES)})|{_CURRENCY}|%|{_MEASURES}))?"
)


def _notation(gap: str, point: str) -> re.Pattern[str]:
    gap, point = re.escape(gap), re.escape(point)
    # Pairs before the last three digits are the Indian 12,34,567. Zeros in front mark a code, such as 007.
    whole = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}|0?\d|(?!0)\d*"
    return re.compile(rf"({whole})(?:{point}(\d+))?")


class Numbers:
    def __init__(self, config: QuotesCheck) -> None:
        given = config.number_format
        marks = [(given[1], given[5])] if given else [(",", "."), (".", ","), ("'", ".")]
        # A space that does not break is only ever put inside a number.
        marks += [(NO_BREAK_SPACE, point) for _, point in marks]
        self._notations = [_notation(gap, point) for gap, point in marks]
        self._spaces_group = bool(given and " " in given)
        self._bracketed = config.bracketed

    def read(self, token: str) -> Decimal | None:
        bracketed = token.startswith("(")
        if len(token) > _LONGEST or (bracketed and not self._bracketed):
            return None
        if not (amount := _AMOUNT.fullmatch(token.strip("()"))):
            return None
        digits = amount["digits"]
        # "2 100" may be two columns of a table, but "2 000" is not.
        if self._spaces_group or digits.count(" 0") == digits.count(" "):
            digits = digits.replace(" ", NO_BREAK_SPACE)
        negative = amount["minus"] or amount["ledger_minus"] or (bracketed and self._bracketed == "negative")
        sign, exponent = "-" if negative else "", _SCALES.get(amount["scale"], 0)
        readings = {
            Decimal(f"{sign}0{''.join(filter(str.isdecimal, parts[1]))}.{parts[2] or 0}e{exponent}")
            for notation in self._notations
            if (parts := notation.fullmatch(digits))
        }
        return readings.pop() if len(readings) == 1 else None
