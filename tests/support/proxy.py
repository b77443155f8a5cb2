"""The proxy on a real socket: in the test's own event loop, or as the installed command."""

import asyncio
import json
import os
import socket
import sys
import time
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import uvicorn
from prometheus_client.parser import text_string_to_metric_families

from cascadegate.config.source import ConfigSource
from cascadegate.server import supervisor, worker
from tests.support.replies import chat_request, question_request

COMMAND = str(Path(sys.executable).with_name("cascadegate"))
KEY = "caller-key"


@dataclass
class Result:
    status: int
    headers: object
    content: bytes

    @property
    def json(self):
        return json.loads(self.content)

    @property
    def text(self):
        return self.json["choices"][0]["message"]["content"]

    @property
    def id(self):
        return self.headers["x-cascade-request-id"]

    @property
    def outcome(self):
        return self.headers.get("x-cascade-outcome")

    @property
    def reason(self):
        return self.headers.get("x-cascade-reason")

    @property
    def verdict(self):
        return self.outcome, self.reason


class Proxy:
    def __init__(self, port, folder, http):
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.folder = folder
        self.http = http
        self.cascade = None
        self.process = None

    async def request(self, method, path, *, key=KEY, headers=None, **options):
        headers = ({"authorization": f"Bearer {key}"} if key else {}) | (headers or {})
        async with self.http.request(method, self.url + path, headers=headers, **options) as response:
            return Result(response.status, response.headers, await response.read())

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, body, **options):
        return await self.request("POST", path, json=body, **options)

    async def chat(self, *args, key=KEY, headers=None, **fields):
        return await self.post("/v1/chat/completions", chat_request(*args, **fields), key=key, headers=headers)

    async def ask(self, *args, key=KEY, headers=None, **questions):
        return await self.post("/v1/systemone", question_request(*args, **questions), key=key, headers=headers)

    async def metric(self, name, **labels):
        """The sum of the samples that have these labels, or None if there is none."""
        families = text_string_to_metric_families((await self.get("/metrics")).content.decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        values = [sample.value for sample in samples if labels.items() <= sample.labels.items()]
        return sum(values) if values else None

    @property
    def output(self):
        return (self.folder / "output").read_text()

    @property
    def log(self):
        return [json.loads(line) for line in self.output.splitlines() if line.startswith("{") and line.endswith("}")]


async def eventually(condition, seconds=10):
    """Waits until a function, which may be async, gives something true, and returns it."""
    deadline = time.monotonic() + seconds
    while True:
        result = condition()
        if result := await result if asyncio.iscoroutine(result) else result:
            return result
        assert time.monotonic() < deadline, "the condition never held"
        await asyncio.sleep(0.02)


def free_port():
    """It is left in TIME_WAIT, so that the kernel hands it to no other test while its server starts."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def write_config(config, folder):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "config.yaml"
    store = {"url": f"sqlite:///{folder / 'store.db'}"} | config.get("store", {})
    path.write_text(json.dumps(config | {"store": store}))
    return path


def _client():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())


class _Server(uvicorn.Server):
    capture_signals = nullcontext


@asynccontextmanager
async def in_process(config, folder):
    settings = ConfigSource(write_config(config, folder)).load()
    listener = supervisor.bind("port", "127.0.0.1", 0)
    with listener, (folder / "output").open("ab") as output:
        async with worker.running(settings, output.fileno()) as application:
            server = _Server(worker.server_config(application, settings))
            serving = asyncio.create_task(server.serve([listener]))
            try:
                async with _client() as http:
                    proxy = Proxy(listener.getsockname()[1], folder, http)
                    proxy.cascade = application.cascade
                    yield proxy
            finally:
                server.should_exit = True
                await serving


@asynccontextmanager
async def as_command(config, folder, *arguments, env=None, command=COMMAND, seconds=120):
    """`cascadegate serve`, once it is ready. With no config it has the built-in routes, and a store in `folder`."""
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    source = ["--config", str(write_config(config, folder))] if config else []
    env = os.environ | ({} if config else {"CASCADE_STORE__URL": f"sqlite:///{folder / 'store.db'}"}) | (env or {})
    with (folder / "output").open("ab") as output:
        process = await asyncio.create_subprocess_exec(
            command, "serve", "--port", str(port), *source, *arguments, stdout=output, stderr=output, env=env
        )
    try:
        async with _client() as http:
            proxy = Proxy(port, folder, http)
            proxy.process = process

            async def ready():
                assert process.returncode is None, proxy.output
                try:
                    return (await proxy.get("/readyz")).status == 200
                except aiohttp.ClientError:
                    return False

            await eventually(ready, seconds)
            yield proxy
    finally:
        if process.returncode is None:
            process.terminate()
        try:
            await asyncio.wait_for(process.wait(), 40)
        except TimeoutError:
            process.kill()
            raise


def two_rungs(api, local, flagship, gate=None, *, local_options=None, flagship_options=None, top=None, **route):
    """A config whose one route, `main`, goes from the stub `local` to the stub `flagship`."""
    kind, suffix = ("systemone", "") if api == "systemone" else ("openai", "/v1")
    return {
        "backends": {
            "local": {"api": kind, "url": local.url + suffix} | (local_options or {}),
            "flagship": {"api": kind, "url": flagship.url + suffix} | (flagship_options or {}),
        },
        "routes": {"main": {"api": api, "ladder": ["local", "flagship"], "gate": gate or {}, **route}},
        **(top or {}),
    }
