"""Configs, files and runs for the tests of the three commands."""

import asyncio
import json
import os
import random
from dataclasses import dataclass

from cascadegate.analysis.calibration.calibrate import calibrate
from cascadegate.analysis.calibration.options import Options
from cascadegate.analysis.cases.file import CaseFile, Layout
from cascadegate.config.source import ConfigSource
from tests.support.proxy import COMMAND
from tests.support.replies import NOUL, noul

PRICES = {"local_options": {"price": {"call": 0.001}}, "flagship_options": {"price": {"call": 0.01}}}


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


async def start(folder, *arguments, env=None):
    env = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")} | (env or {})
    pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    return await asyncio.create_subprocess_exec(COMMAND, *map(str, arguments), cwd=folder, env=env, **pipes)


async def command(folder, *arguments, env=None):
    process = await start(folder, *arguments, env=env)
    out, err = await process.communicate()
    return Ran(process.returncode, out.decode(), err.decode())


def write_lines(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def settings_of(config, folder):
    return ConfigSource(preset={"store": {"url": f"sqlite:///{folder / 'store.db'}"}} | config).load()


def unplugged(api, gate, **route):
    """A config for recorded answers. Its backends run in the process, so no test could reach a server."""
    backends = {
        "small": {"api": "embedded", "price": {"call": 0.001}},
        "large": {"api": "embedded", "price": {"call": 0.01}},
    }
    return {"backends": backends, "routes": {"main": {"api": api, "ladder": ["small", "large"], "gate": gate, **route}}}


def calibrated(config, path, folder, confirm=lambda lines: None, **options):
    options = Options(**{"route": "main", "checkpoint": folder / "checkpoint", "concurrency": 8} | options)
    return calibrate(settings_of(config, folder), options, path and CaseFile(path, Layout()), confirm)


def leaks(count, seed=0):
    """Cases whose state tells a stub its answer. The rung leans to yes: at 0.7 and 0.85 the truth is often no."""
    chance_of_yes = {0.02: 0.0, 0.35: 0.0, 0.7: 0.4, 0.85: 0.6, 0.99: 1.0}
    generator = random.Random(seed)
    levels = generator.choices(list(chance_of_yes), k=count)
    rows = [
        {"state": f"secret-{index} {level}", "leak": generator.random() < chance_of_yes[level]}
        for index, level in enumerate(levels)
    ]
    return [{"questions": {"leak": NOUL}}, *rows]


def reads_the_state(body):
    answers = dict.fromkeys(body["questions"], noul(float(body["state"].split()[-1])))
    return {"model": "small", "answers": answers, "usage": {"input_tokens": 50, "output_tokens": 0}}


def exam(count, seed=0):
    """Recorded chat answers. The local one is right as often as its logprob claims, and takes 100 to 900 ms."""
    generator = random.Random(seed)
    for index in range(count):
        logprob, right = generator.choice([(-0.001, 1.0), (-0.001, 1.0), (-0.3, 0.74), (-1.0, 0.37)])
        local = {"content": "A" if generator.random() < right else "B", "logprobs": [logprob]}
        yield {
            "messages": [{"role": "user", "content": f"Question {index}"}],
            "local": local | {"latency_ms": generator.uniform(100, 900)},
            "flagship": {"content": "A", "latency_ms": generator.uniform(300, 500)},
            "gold": "A",
        }
