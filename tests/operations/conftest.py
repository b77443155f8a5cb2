import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, closing
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from cascadegate.config.settings import StoreConfig
from cascadegate.store.store import Store
from tests.operations.postgres import new_database, postgres_server
from tests.operations.traffic import Traffic
from tests.support.proxy import Proxy, as_command
from tests.support.stub import Stub

Start = Callable[..., Awaitable[list[Proxy]]]


@pytest.fixture
def traffic(local: Stub, flagship: Stub) -> Traffic:
    return Traffic(local, flagship)


@pytest.fixture
def start(stack: AsyncExitStack, tmp_path: Path) -> Start:
    """Starts a replica for each config, all at the same moment."""
    folders = (tmp_path / f"replica-{number}" for number in count())

    async def replicas(*configs: dict[str, Any]) -> list[Proxy]:
        return await asyncio.gather(*(stack.enter_async_context(as_command(one, next(folders))) for one in configs))

    return replicas


@pytest.fixture(scope="session")
def postgres_port() -> Iterator[int]:
    with postgres_server() as port:
        yield port


@pytest.fixture
def database(postgres_port: int) -> str:
    """The URL of an empty database."""
    return new_database(postgres_port)


@pytest.fixture
def store(database: str) -> Iterator[Store]:
    with closing(Store(StoreConfig(url=database))) as opened:
        yield opened
