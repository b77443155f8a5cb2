"""Kinds of question on which small models are confidently wrong, told by their English wording."""

import re
from collections.abc import Iterable
from functools import cache

_EDGE = 2000
"""Characters read at each end of a long prompt. What lies between is a document, and not the question."""

_NEAR = ".{0,60}?"
_NUMBER = r"[$€£]?-?\d[\d.,]{0,20}"
_COUNT = rf"(?:{_NUMBER}|an?|one|two|three|four|five|six|seven|eight|nine|ten|twelve|\w{{3,5}}(?:teen|ty))"
_COMPARED = (
    r"(?:(?:more|less|fewer|greater|higher|lower|larger|smaller|bigger) than|exceed(?:s|ed|ing)?|at (?:least|most)"
    r"|over|under|above|below)"
)
_QUANTITY = (
    r"(?:(?:sub)?totals?|amounts?|sum|prices?|costs?|balance|quantit(?:y|ies)|number of|count|tax|percentage"
    r"|numbers|values|line items)"
)
_PERIOD = r"(?:(?:business |working |calendar )?(?:day|week|month|year)s?|hours?|minutes?)"
_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)"
)
_DATE = (
    rf"(?:\d{{4}}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{{2,4}}|{_MONTH}\.? \d|\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH}\b"
    r"|(?:19|20)\d\d\b)"
)
_MOMENT = r"(?:dates?|deadline|timestamp|expiry|expiration)"
_ORDERED = r"(?:before|after|(?:earlier|later) than|prior to|between|preced\w+)"

_RULES = {
    "arithmetic": (
        r"\d ?[+*\xd7\xf7^] ?\(?[$€£]?\d",
        # These signs also write ranges, dates and sizes.
        rf"\b(?:what(?:'s| is)|evaluate|simplify) \(?{_NUMBER} ?[-/x] ?\(?\d|\d ?[-/x] ?{_NUMBER}\)? ?=",
        rf"\d (?:plus|minus|times|(?:divided|multiplied) by|to the power of|mod(?:ulo)?) {_NUMBER}",
        r"\d (?:squared|cubed|factorial)\b|\d ?(?:%|percent) (?:of|off|tip on|tax on) [$€£]?\d",
        r"\b(?:calculate|compute|multiply|subtract|solve for|(?:square|cube) root|divisible by|adds? up|sums? to)\b",
        rf"\b(?:add|divide|split|convert|round) {_NUMBER}{_NEAR}\b(?:and|to|by|into|between|among|ways)\b",
        rf"\b(?:sum|product|average|mean|median|ratio) of\b{_NEAR}(?:\d|\b{_QUANTITY}\b)",
        rf"\bwhat(?:'s| is| was| will)\b{_NEAR}\b(?:total|average) {_QUANTITY}\b",
        rf"\bhow (?:many|much)\b{_NEAR}\b(?:in total|in all|altogether|combined|on average)\b",
        r"\bhow many (?:times|more|fewer|words|letters|characters|items)\b",
        rf"\b{_QUANTITY}\b{_NEAR}\b(?:\w+er than|(?:more|less) than|exceeds?|equals?)\b",
        rf"\b{_QUANTITY}\b{_NEAR}\bmatch(?:es)?\b{_NEAR}\b{_QUANTITY}\b",
        rf"\b{_COMPARED} {_NUMBER}(?![\d.,]| ?{_PERIOD})",
    ),
    "dates": (
        rf"\bhow many {_PERIOD}\b{_NEAR}\b(?:{_ORDERED}|until|till|since|ago|from|left|passed|elapsed|late)\b",
        r"\bhow long (?:ago|until|till|since|between)\b|\bhow old\b.{0,60}?\b(?:born|on|in \d)",
        r"\b(?:what|which)(?:'s| is| was| will be)?(?: the)? (?:date|weekday|day of the (?:week|month|year))\b",
        rf"\b(?:what|which) day\b{_NEAR}(?:\b{_DATE}|\b{_PERIOD}\b|\btomorrow|\byesterday)",
        rf"\b{_COUNT} {_PERIOD} (?:from (?:now|today)|(?:before|after|from) (?:the )?(?:{_DATE}|{_WEEKDAY}))",
        rf"\b(?:{_COMPARED}|within|(?:older|newer|longer) than|in the (?:last|past|next))"
        rf" (?:the \w+ )?{_COUNT}[ -]{_PERIOD}\b",
        rf"\b{_ORDERED} (?:the )?(?:{_DATE}|(?:\w+ )?{_MOMENT}\b)",
        rf"\b{_MOMENT}\b{_NEAR}\b(?:{_ORDERED}|passed|in the (?:past|future))\b",
        rf"\b(?:earliest|latest|earlier|later) {_MOMENT}\b|\bleap year\b",
        rf"\b(?:falls? on|{_DATE}\S*(?: \d{{4}})?) an? (?:{_WEEKDAY}|weekend|weekday|business day)\b",
    ),
}
KINDS = frozenset(_RULES)

_SENTENCE = re.compile(r"[^\s.?!](?:[^.?!\n]++|[.?!](?=\S))*+[.?!]?")
_ASKS = re.compile(
    r"(?:q(?:uestion)?: |please |now |then )?(?:what|which|when|how|is|are|was|were|does|do|did|has|have|can|could"
    r"|will|calculate|compute|solve|evaluate|simplify|find|add|subtract|multiply|divide|split|convert|round|tell|give"
    r"|check|determine|decide|work out|count)\b|[\d( ]+[-+*/^\xd7\xf7][\d.,()=+*/^\xd7\xf7 -]+$"
)
_HOW_MANY = re.compile(r"\b(?:how (?:many|much|far|fast)|what (?:percent(?:age)?|fraction))\b")
_FIGURE = re.compile(r"(?<![\w.,:/#-])\d[\d.,]*+(?![\w:/-])")
_SHORTEST_DOCUMENT = 600


def is_of_kind(prompt: str, kinds: Iterable[str], *, all_asks: bool) -> bool:
    """Unless the prompt `all_asks`, only its questions and commands count, and not the text that they are about."""
    text = (prompt if len(prompt) <= 2 * _EDGE else f"{prompt[:_EDGE]}\n{prompt[-_EDGE:]}").lower()
    sentences = _SENTENCE.findall(text.replace("\u2019", "'"))
    asked = "\n".join(one for one in sentences if all_asks or one.endswith("?") or _ASKS.match(one))
    return any(
        _pattern(kind).search(asked) or (kind == "arithmetic" and _is_word_problem(text, asked)) for kind in kinds
    )


@cache
def _pattern(kind: str) -> re.Pattern[str]:
    return re.compile("|".join(_RULES[kind]))


def _is_word_problem(text: str, asked: str) -> bool:
    if len(text) >= _SHORTEST_DOCUMENT or not _HOW_MANY.search(asked):
        return False
    return len(_FIGURE.findall(text)) >= 2 and not _pattern("dates").search(asked)
