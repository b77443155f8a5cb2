"""Whether a backend is there, found out without asking its model anything."""

import asyncio
from pathlib import Path

from cascadegate.backends.backend import Backend
from cascadegate.backends.remote import RemoteEngine
from cascadegate.backends.transport import Body
from cascadegate.config.backends import RemoteBackend
from cascadegate.errors import BackendError
from cascadegate.jsontext import decode_or

_SECONDS = 10
_REPLY_BYTES = 8 << 20


async def probe(backend: Backend) -> tuple[bool, str]:
    config = backend.config
    if not isinstance(config, RemoteBackend):
        return _on_disk(config.model)
    engine = backend.engines["chat" if config.api == "openai" else "systemone"]
    assert isinstance(engine, RemoteEngine)
    try:
        async with asyncio.timeout(_SECONDS):
            status, content = await _get(engine, "models")
            # Laya has a health page, and no list of models.
            if status == 404 and config.api == "systemone":
                status, content = await _get(engine, "../health")
    except (BackendError, TimeoutError) as error:
        return False, f"no answer from its url ({str(error) or 'timeout'})"
    if status in (401, 403):
        return (
            not config.holds_credentials,
            "it refuses its key" if config.holds_credentials else "callers bring the key",
        )
    if status != 200:
        return False, f"its list of models gives status {status}; is the url the base URL that its SDK takes?"
    listed = decode_or(content)
    entries = listed.get("data") if isinstance(listed, dict) else None
    names = [str(entry.get("id")) for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []
    if config.model and names and not {config.model, f"{config.model}:latest"} & set(names):
        return True, f"but it does not list {config.model!r}, only {', '.join(names[:5])}"
    return True, "it answers"


async def _get(engine: RemoteEngine, path: str) -> tuple[int, bytes]:
    response = await engine.send("GET", engine.url_for(path), {}, None)
    try:
        return response.status, await Body(response, _REPLY_BYTES).read_all()
    finally:
        response.close()


def _on_disk(model: str) -> tuple[bool, str]:
    from huggingface_hub import try_to_load_from_cache

    try:
        if Path(model).is_dir() or isinstance(try_to_load_from_cache(model, "tokenizer.json"), str):
            return True, f"{model} is on disk"
    except ValueError:
        return False, f"{model} is neither a folder nor a Hugging Face name"
    return True, f"{model} is not downloaded yet; `cascadegate pull` gets it now"
