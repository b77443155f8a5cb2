from dataclasses import dataclass

PEERS = ("portkey", "litellm", "cascadeflow", "nginx")
_SENTENCE = "My order has not arrived yet, and I would like to know where it is. "


@dataclass(frozen=True)
class Scenario:
    name: str
    path: str
    body: dict
    outcome: str = "local"
    """What cascadegate must say of most requests, or the run measured something else."""
    connections: int = 64
    peers: tuple[str, ...] = ()
    paced: bool = False


def _text(size: int) -> str:
    return (_SENTENCE * (size // len(_SENTENCE) + 1))[:size]


def _chat(name: str, model: str = "sure", size: int = 1000, stream: bool = False, **options) -> Scenario:
    messages = [
        {"role": "system", "content": "Answer briefly."},
        {"role": "user", "content": f"{model}: {_text(size - 130)}"},
    ]
    body = {"model": model, "messages": messages} | ({"stream": True} if stream else {})
    return Scenario(name, "/v1/chat/completions", body, **options)


def _questions(name: str, count: int, model: str = "sure", **options) -> Scenario:
    kinds = [
        {"type": "noul", "criteria": {"true": "The customer says so"}},
        {"type": "choice", "criteria": dict.fromkeys("abcd", "A team that could take it")},
        {"type": "score", "criteria": ["none", "low", "medium", "high"]},
    ]
    questions = {f"q{at}": kinds[at % 3] | {"instructions": f"What about point {at}?"} for at in range(count)}
    return Scenario(name, "/v1/systemone", {"model": model, "state": _text(600), "questions": questions}, **options)


def _responses(name: str, model: str, stream: bool = False, **options) -> Scenario:
    body = {"model": model, "input": _text(950)} | ({"stream": True} if stream else {})
    return Scenario(name, "/v1/responses", body, **options)


SCENARIOS = [
    _chat("chat 1 KB", peers=PEERS),
    _chat("chat, budget", "budget"),
    _questions("20 questions", 20, peers=("nginx",)),
    _chat("chat 100 KB", size=100_000, peers=PEERS),
    _chat("chat 1 MB", size=1_000_000, connections=16, peers=("portkey", "litellm", "nginx")),
    _chat("chat, 1 connection", connections=1, peers=PEERS),
    _chat("chat, 1,000 connections, 200 ms", "slow", connections=1000, peers=PEERS),
    _chat("chat, escalated", "unsure", outcome="escalated"),
    _chat("chat, 10th route", "route-10"),
    _chat("chat, 100th route", "route-100"),
    _chat("chat, streamed", stream=True, peers=PEERS),
    _chat(
        "chat, relayed stream",
        "paced-unsure",
        stream=True,
        outcome="escalated",
        connections=16,
        peers=PEERS,
        paced=True,
    ),
    _responses("responses", "sure", peers=("portkey", "litellm", "nginx")),
    _responses("responses, escalated", "unsure", outcome="escalated"),
    _responses("responses, streamed", "sure", stream=True),
    _questions("1 question", 1),
    _questions("400 questions", 400),
    _questions("20 questions, escalated", 20, "unsure", outcome="escalated"),
    _questions("20 choices and scores, budget", 20, "budget"),
]
