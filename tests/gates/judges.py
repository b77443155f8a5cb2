"""Backends that judge, for verifiers and `agree`."""

import math

from tests.support.proxy import two_rungs
from tests.support.replies import completion, noul


def first_token(**probabilities):
    """A chat reply whose first token has these alternatives."""
    top = [{"token": token, "logprob": math.log(chance)} for token, chance in probabilities.items()]
    reply = completion(top[0]["token"])
    reply["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    return reply


def believing(yes):
    """A judge of either API. `yes` is its probability, or a function of the request body that gives it."""

    def reply(body):
        chance = yes(body) if callable(yes) else yes
        if "messages" in body:
            return first_token(Yes=chance, No=1 - chance)
        return {"model": "judge", "answers": {"verdict": noul(chance)}, "usage": {"input_tokens": 50}}

    return reply


def judged(local, flagship, judge, gate, api="systemone", **options):
    config = two_rungs("chat", local, flagship, gate)
    config["backends"]["judge"] = {"api": api, "url": judge.url, **options}
    return config
