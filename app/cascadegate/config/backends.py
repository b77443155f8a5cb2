import os
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from cascadegate.config.fields import Count, Seconds, Section, Url

Dollars = Annotated[float, Field(ge=0)]


class Price(Section):
    input: Dollars = 0
    """USD per million input tokens."""
    output: Dollars = 0
    """USD per million output tokens."""
    call: Dollars = 0
    """USD per call."""

    def of(self, input_tokens: float, output_tokens: float, calls: int = 1) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6 + calls * self.call


class _Backend(Section):
    timeout: Seconds | None = None
    """Seconds for one call. A lower rung gets 3 for System One and 60 otherwise; a flagship gets the deadline."""
    max_concurrency: Count | None = None
    """Calls at once. Past it a lower rung is skipped, and a flagship queues."""
    price: Price | None = None
    """What a call costs. Break-even and savings need the flagship's."""
    system: str | None = None
    """Extra text for this rung only, such as a glossary. It joins the system prompt, or each question."""
    params: dict[str, Any] = {}
    """Request fields for this rung only. They replace the caller's, and `null` removes one."""

    @field_validator("params")
    @classmethod
    def _leaves_the_request_intact(cls, params: dict[str, Any]) -> dict[str, Any]:
        if taken := params.keys() & {"model", "messages", "prompt", "input", "state", "questions", "stream"}:
            raise ValueError(f"cannot set {', '.join(sorted(taken))}")
        return params


class RemoteBackend(_Backend):
    api: Literal["openai", "systemone"]
    """The API that the server speaks."""
    url: Url
    """The base URL, as that API's own SDK takes it."""
    model: str | None = None
    """The model to ask for, in place of the caller's."""
    api_key_env: str | None = None
    """The environment variable that holds this backend's key."""
    needs_key: bool = False
    """As a flagship with no key of its own: refuse a caller who sends none, with 401."""
    context: Count | None = None
    """The window in tokens. Longer prompts skip a lower rung."""

    @property
    def api_key(self) -> str | None:
        return (os.environ.get(self.api_key_env, "").strip() or None) if self.api_key_env else None

    @property
    def holds_credentials(self) -> bool:
        """A password or a query in the URL may be a key too."""
        parts = urlsplit(self.url)
        return bool(self.api_key or parts.username or parts.password or "key" in parts.query.lower())


class _InProcess(_Backend):
    preload: bool = True
    """Load the model at start-up. Otherwise it loads on first use."""


class EmbeddedBackend(_InProcess):
    api: Literal["embedded"]
    """A chat model in the proxy's own process."""
    model: str = "HuggingFaceTB/SmolLM2-360M-Instruct"
    """A Hugging Face name or a folder, with safetensors weights."""
    max_concurrency: Count | None = 4
    """Calls at once. Past it a lower rung is skipped, and a flagship queues."""
    max_tokens: Count = 512
    """The longest answer, when the caller sets no limit."""


class EncoderBackend(_InProcess):
    api: Literal["encoder"]
    """A sentence encoder in the proxy's own process."""
    model: str = "Xenova/all-MiniLM-L6-v2"
    """A Hugging Face name or a folder, with an ONNX model."""
    max_concurrency: Count | None = 256
    """Calls at once. Past it a lower rung is skipped, and a flagship queues."""
    learn: bool | Literal["feedback"] = False
    """`true` learns from the flagship's answers, which some providers' terms bar. `feedback` uses your labels only."""


BackendConfig = Annotated[RemoteBackend | EmbeddedBackend | EncoderBackend, Field(discriminator="api")]
