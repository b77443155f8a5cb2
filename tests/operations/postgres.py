"""A PostgreSQL server of the tests' own, and a link to it that a test can break."""

import asyncio
import signal
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import psycopg

from tests.operations.tools import program, run, unprivileged, unprivileged_folder
from tests.support.proxy import free_port


@contextmanager
def postgres_server() -> Iterator[int]:
    """Gives its port."""
    port = free_port()
    with unprivileged_folder() as folder:
        options = {"cwd": folder, **unprivileged()}
        run(program("initdb"), "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "data", **options)
        settings = [f"--port={port}", "--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--fsync=off"]
        command = [program("postgres"), "-D", "data", *settings]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            try:
                while subprocess.call([program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port), "-U", "test"]):
                    assert server.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.1)
                yield port
            finally:
                server.send_signal(signal.SIGINT)


def new_database(port: int) -> str:
    server, name = f"postgresql://test@127.0.0.1:{port}", f"store_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"


class Link:
    """Relays a loopback port to the server's. After `cut`, `connect` brings it back on the same port."""

    def __init__(self, server_port: int) -> None:
        self.port = free_port()
        self._server_port = server_port
        self._open: set[asyncio.StreamWriter] = set()

    async def connect(self) -> Self:
        self._listener = await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        return self

    async def cut(self) -> None:
        self._listener.close()
        for writer in self._open:
            writer.transport.abort()
        await asyncio.sleep(0.05)

    async def _relay(self, client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        server, to_server = await asyncio.open_connection("127.0.0.1", self._server_port)
        await asyncio.gather(self._copy(client, to_server), self._copy(server, to_client))

    async def _copy(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._open.add(writer)
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()
        self._open.discard(writer)
