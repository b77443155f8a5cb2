import os
from contextlib import AsyncExitStack

import pytest
from hypothesis import HealthCheck, settings

from tests.support.proxy import in_process, two_rungs
from tests.support.replies import completion
from tests.support.stub import Stub

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_keys_or_settings_from_outside(monkeypatch):
    """A developer's own keys must never let a test reach a hosted model."""
    for name in os.environ:
        if name.startswith(("CASCADE_", "OPENAI_", "TYPESAFE_")) and not name.startswith("CASCADE_TEST_"):
            monkeypatch.delenv(name)


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def stub(stack):
    async def start(reply=None):
        started = await Stub(reply).start()
        stack.push_async_callback(started.stop)
        return started

    return start


@pytest.fixture
async def local(stub):
    return await stub(completion("local answer", model="small"))


@pytest.fixture
async def flagship(stub):
    return await stub(completion("flagship answer", model="large"))


@pytest.fixture
def serve(stack, tmp_path):
    """Starts the proxy with a config."""
    return lambda config: stack.enter_async_context(in_process(config, tmp_path))


@pytest.fixture
def chat_proxy(serve, local, flagship):
    """Starts a chat route from `local` to `flagship`. The usual gate is a fixed bar."""

    def start(gate=None, **options):
        return serve(two_rungs("chat", local, flagship, {"min_score": 0.9} if gate is None else gate, **options))

    return start


@pytest.fixture
def question_proxy(serve, local, flagship):
    """The same for System One."""

    def start(gate=None, **options):
        usual = {"band": [0.2, 0.8], "min_confidence": 0.6}
        return serve(two_rungs("systemone", local, flagship, usual if gate is None else gate, **options))

    return start
