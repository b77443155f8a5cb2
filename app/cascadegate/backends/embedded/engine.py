"""A chat model in this process, run by mistral.rs. It streams like a server, so that it can be stopped like one."""

import asyncio
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from cascadegate.backends.embedded.generation import BARE, Generation
from cascadegate.backends.loader import Loader
from cascadegate.config.backends import EmbeddedBackend
from cascadegate.errors import BackendError
from cascadegate.jsontext import decode
from cascadegate.protocols import sse
from cascadegate.protocols.chat.chunks import ChunkAssembler
from cascadegate.protocols.messages import Query, Reply
from cascadegate.protocols.stream import Stream

if TYPE_CHECKING:
    from mistralrs import Runner

_FILES = ["*.json", "*.safetensors", "*.jinja", "tokenizer.model"]


def download(model: str) -> Path:
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(model, allow_patterns=_FILES, ignore_patterns=["*/*"]))


class EmbeddedEngine:
    def __init__(self, config: EmbeddedBackend) -> None:
        self._config = config
        self.loader: Loader[Runner] = Loader(config.model, self._load)
        self._threads = ThreadPoolExecutor(config.max_concurrency or 32, thread_name_prefix="embedded")

    async def ask(self, query: Query) -> Reply:
        generation = Generation(self.loader.require(), self._config, query)
        loop, stop = asyncio.get_running_loop(), threading.Event()
        events: asyncio.Queue[bytes | BackendError] = asyncio.Queue()

        def publish(event: bytes | BackendError) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(events.put_nowait, event)

        def generate() -> None:
            try:
                for chunk in generation.chunks(stop):
                    publish(sse.frame(chunk))
                publish(sse.DONE)
            except BaseException as error:  # A panic in a Rust library is no Exception.
                publish(
                    error if isinstance(error, BackendError) else BackendError("backend_error", type(error).__name__)
                )

        async def read() -> bytes:
            event = first.pop() if first else await events.get()
            if isinstance(event, BackendError):
                raise event
            return event

        self._threads.submit(generate)
        first: list[bytes] = []
        try:
            # A prompt that the model refuses must fail before a status of 200 is promised.
            first.append(await read())
        except BaseException:
            stop.set()
            raise
        wants_usage = bool((query.body.get("stream_options") or {}).get("include_usage")) and not query.hide_usage
        return Reply(stream=Stream(read, stop.set, ChunkAssembler(floor=query.floor, hide_usage=not wants_usage)))

    def _load(self) -> "Runner":
        os.environ.setdefault("RUST_LOG", "error")
        from mistralrs import ModelDType, Runner, Which

        folder = download(self._config.model)
        which: Any = Which.Plain(model_id=str(folder), dtype=ModelDType.F32)
        with TemporaryDirectory() as scratch:
            (template := Path(scratch, "template.jinja")).write_text(_with_bare_prompts(folder), encoding="utf-8")
            return Runner(which=which, token_source="none", jinja_explicit=str(template))


def _with_bare_prompts(folder: Path) -> str:
    """The model's chat template, plus a role that it leaves as it is. mistral.rs gives logprobs for chat only."""
    if (folder / "chat_template.jinja").exists():
        template = (folder / "chat_template.jinja").read_text(encoding="utf-8")
    else:
        template = decode((folder / "tokenizer_config.json").read_bytes())["chat_template"]
    if isinstance(template, list):
        template = next(one["template"] for one in template if one["name"] == "default")
    return f"{{% if messages[0].role == '{BARE}' %}}{{{{ messages[0].content }}}}{{% else %}}{template}{{% endif %}}"
