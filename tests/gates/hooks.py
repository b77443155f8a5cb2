"""Functions for `python` checks and scores."""

import asyncio
import json
import sys
import threading

seen = []
release = threading.Event()


def echo(case):
    """Returns the JSON value that the answer spells out."""
    seen.append(case)
    return json.loads(case["text"])


async def async_echo(case):
    return echo(case)


class _Callable:
    async def __call__(self, case):
        return echo(case)


callable_echo = _Callable()


def vandalise(case):
    case["answer"]["choices"][0]["message"]["content"] = "changed"
    return True


def raises(case):
    raise RuntimeError(case["text"])


def exits(case):
    sys.exit(1)


async def async_exits(case):
    sys.exit(1)


def hangs(case):
    release.wait(20)


async def async_hangs(case):
    await asyncio.sleep(20)
