"""What a lower server's reply gives away about answers that look sound."""

from collections.abc import Sequence

from cascadegate.jsontext import Json, as_text
from cascadegate.protocols import window
from cascadegate.protocols.base import Item
from cascadegate.protocols.messages import Reply, estimate_tokens
from cascadegate.protocols.systemone.questions import options_of
from cascadegate.reasons import Reason

_LAYA_WINDOW, _LAYA_QUESTION, _LAYA_OPTION = 512, 192, 48
_LEAST_LABEL_MASS = 0.5


def doubts(reply: Reply, items: Sequence[Item], questions: dict[str, Json], state: str) -> dict[str, Reason]:
    found: dict[str, Reason] = {}
    if isinstance(diagnostics := reply.body.get("diagnostics"), dict):
        # vLLM renormalises over the labels, so a peak means nothing if the model wanted to say something else.
        for name, details in diagnostics.items():
            mass = details.get("label_mass") if isinstance(details, dict) else None
            if isinstance(mass, int | float) and mass < _LEAST_LABEL_MASS:
                found[name] = "invalid_answer"
    return found | dict.fromkeys(_truncated(reply, items, questions, state), "truncated")


def tokens_in(question: Json) -> int:
    texts = [as_text(question.get("instructions")), as_text(question.get("criteria"))]
    return estimate_tokens(window.size_of(texts))


def _truncated(reply: Reply, items: Sequence[Item], questions: dict[str, Json], state: str) -> list[str]:
    usage = reply.body.get("usage")
    usage = usage if isinstance(usage, dict) else {}
    named = usage.get("truncated_questions")
    if named and isinstance(named, list | dict):
        cut = [name for name in named if isinstance(name, str)]
    elif named or usage.get("truncated") or usage.get("state_tokens_dropped") or _read_too_little(reply, state):
        return [item.id for item in items]
    else:
        cut = []
    if blurred := usage.get("options"):
        by_id = isinstance(blurred, dict) and blurred.keys() <= questions.keys()
        cut += list(blurred) if by_id else [item.id for item in items if item.kind != "noul"]
    if reply.model.startswith("laya"):
        # In strict mode Laya reports nothing, and it never reports a cut question.
        room = _LAYA_WINDOW - (0 if "truncated" in usage else estimate_tokens(window.size_of([state])))
        cut += [item.id for item in items if _cut_by_laya(questions[item.id], room)]
    return cut


def _read_too_little(reply: Reply, state: str) -> bool:
    usage = reply.reported_usage()
    return usage is not None and window.lost_text([state], usage[0])


def _cut_by_laya(question: Json, room: int) -> bool:
    options = (f"{name} {as_text(text)}" for name, text in options_of(question).items())
    return tokens_in(question) > min(room, _LAYA_QUESTION) or any(
        estimate_tokens(len(option)) > _LAYA_OPTION for option in options
    )
