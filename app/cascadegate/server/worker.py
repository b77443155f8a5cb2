"""One serving process, from start-up to a graceful end."""

import asyncio
import gc
import itertools
import logging
import signal
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress

import uvicorn

from cascadegate.backends.transport import Transport
from cascadegate.cascade import gauges
from cascadegate.cascade.cascade import Cascade
from cascadegate.config.settings import Settings
from cascadegate.config.source import ConfigSource
from cascadegate.errors import ConfigError, StoreError
from cascadegate.server.app import Application
from cascadegate.server.connection import HttpProtocol
from cascadegate.store.store import Store
from cascadegate.telemetry import log
from cascadegate.telemetry.metrics import Metrics

logger = logging.getLogger("cascadegate")

_FIXED_AT_START = ("host", "port", "metrics_host", "metrics_port", "workers", "store", "shutdown_grace")
_REFRESH_SECONDS = 5
_KEEP_ALIVE_SECONDS = 75
"""Longer than clients and load balancers keep an idle connection, so that they are the ones to close it."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again as it returns, which ends the process before the store is flushed."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self.handle_exit)
        yield


def run(source: ConfigSource, history: Sequence[Settings], sockets: list[socket.socket]) -> None:
    """`history` is the first settings and each reload since, so that a replacement worker ends up like the others."""
    log.configure()
    source.extend_import_path()
    with asyncio.Runner(loop_factory=uvicorn.Config("", log_config=None).get_loop_factory()) as runner:
        runner.run(_serve(source, history, sockets))


def reloaded(source: ConfigSource, current: Settings) -> Settings:
    settings = source.load()
    if changed := [name for name in _FIXED_AT_START if getattr(settings, name) != getattr(current, name)]:
        raise ConfigError(f"{changed[0]}: a change needs a restart")
    settings.check_keys()
    settings.check_exposure()
    return settings


@asynccontextmanager
async def running(settings: Settings, log_descriptor: int = 1) -> AsyncIterator[Application]:
    """The application, with its store open and its background work going."""
    async with AsyncExitStack() as stack:
        stack.callback((request_log := log.RequestLog(log_descriptor)).close)
        stack.callback((store := Store(settings.store)).close)
        stack.push_async_callback((transport := Transport()).close)
        with suppress(StoreError):  # The keeper says so, and keeps trying.
            store.open()
        cascade = Cascade(settings, store, transport, Metrics(), request_log)
        stack.push_async_callback(cascade.close)
        await cascade.keeper.flush()
        for chore in (cascade.keeper.run(), _housekeeping(cascade)):
            stack.callback(asyncio.create_task(chore).cancel)
        yield Application(cascade)


async def _serve(source: ConfigSource, history: Sequence[Settings], sockets: list[socket.socket]) -> None:
    async with running(history[0]) as application:
        for later in history[1:]:
            with suppress(ConfigError):
                application.reconfigure(later)
        if hasattr(signal, "SIGHUP"):
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, _reload, source, application)
        collector = asyncio.create_task(_collect_garbage())
        await _Server(server_config(application, history[0])).serve(sockets)
        collector.cancel()


def server_config(application: Application, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        application,
        http=HttpProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=4096,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=max(1, round(settings.shutdown_grace)),
    )


def _reload(source: ConfigSource, application: Application) -> None:
    cascade = application.cascade
    try:
        application.reconfigure(reloaded(source, cascade.settings))
    except ConfigError as error:
        cascade.metrics.reloads("refused").inc()
        logger.error("The new config is refused, and the old one stays in force. %s", error)
    else:
        cascade.metrics.reloads("applied").inc()
        logger.info("The config is reloaded.")


async def _collect_garbage() -> None:
    """By the clock. Python's own trigger fires on each wave of requests, which reference counts will free anyway."""
    gc.freeze()
    gc.set_threshold(500_000)
    for generation in itertools.cycle([1] * 9 + [2]):
        await asyncio.sleep(2)
        gc.collect(generation)


async def _housekeeping(cascade: Cascade) -> None:
    while True:
        await asyncio.sleep(_REFRESH_SECONDS)
        await cascade.close_retired()
        # A scrape reaches one worker, and reads what the others last wrote.
        if cascade.settings.workers > 1:
            await gauges.refresh(cascade)
