"""Listening, and keeping several workers alive."""

import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

from prometheus_client.multiprocess import mark_process_dead

from cascadegate.config.settings import Settings
from cascadegate.config.source import ConfigSource
from cascadegate.errors import ConfigError, StoreError
from cascadegate.server import worker
from cascadegate.store.store import Store
from cascadegate.telemetry.metrics import SHARED_FOLDER

_BAD_CONFIG = 2
_RESTART_PAUSE = 0.5


def listen(settings: Settings) -> list[socket.socket]:
    sockets = [bind("port", settings.host, settings.port)]
    if settings.metrics_port:
        if settings.metrics_port == settings.port:
            raise ConfigError("metrics_port: must differ from port")
        sockets.append(bind("metrics_port", settings.metrics_host or settings.host, settings.metrics_port))
    return sockets


def bind(key: str, host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096, dualstack_ipv6=host == "::")
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise ConfigError(f"{key}: cannot listen on {host}:{port} ({cause})") from None
    # asyncio sets this only on sockets that it made, and without it a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(source: ConfigSource, settings: Settings, sockets: list[socket.socket]) -> None:
    if settings.workers == 1:
        worker.run(source, [settings], sockets)
        return
    store = Store(settings.store)
    with suppress(StoreError):
        store.open()
    store.close()
    with tempfile.TemporaryDirectory(prefix="cascadegate-") as folder:
        os.environ[SHARED_FOLDER] = folder
        _Supervisor(source, settings, sockets).run()


class _Supervisor:
    def __init__(self, source: ConfigSource, settings: Settings, sockets: list[socket.socket]) -> None:
        self._source = source
        self._history = [settings]
        self._sockets = sockets
        self._workers: list[BaseProcess] = []
        self._stopping = False

    def run(self) -> None:
        signal.signal(signal.SIGINT, self._stop)
        signal.signal(signal.SIGTERM, self._stop)
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, self._reload)
        try:
            while not self._stopping:
                while len(self._workers) < self._history[0].workers:
                    self._workers.append(self._spawn())
                wait([process.sentinel for process in self._workers], timeout=_RESTART_PAUSE)
                self._bury()
        finally:
            for listener in self._sockets:
                listener.close()
            for process in self._workers:
                process.terminate()
            for process in self._workers:
                process.join()

    def _spawn(self) -> BaseProcess:
        arguments = (self._source, self._history, self._sockets)
        process = multiprocessing.get_context("spawn").Process(target=_work, args=arguments)
        process.start()
        return process

    def _bury(self) -> None:
        for process in [process for process in self._workers if process.exitcode is not None]:
            self._workers.remove(process)
            mark_process_dead(process.pid)  # type: ignore[no-untyped-call]
            if process.exitcode == _BAD_CONFIG:
                raise SystemExit(_BAD_CONFIG)
            time.sleep(_RESTART_PAUSE)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _reload(self, *_: object) -> None:
        with suppress(ConfigError):  # Each worker says why.
            self._history.append(worker.reloaded(self._source, self._history[0]))
        for process in self._workers:
            if process.pid:
                os.kill(process.pid, signal.SIGHUP)


def _work(source: ConfigSource, history: Sequence[Settings], sockets: list[socket.socket]) -> None:
    threading.Thread(target=_end_with_the_supervisor, daemon=True).start()
    try:
        worker.run(source, history, sockets)
    except ConfigError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(_BAD_CONFIG)


def _end_with_the_supervisor() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
