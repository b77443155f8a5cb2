"""Who is asking, and which of their headers a backend may see."""

import hashlib
import re
from collections.abc import Mapping

_KEY_HEADERS = (b"authorization", b"api-key", b"x-api-key")
_NAMES_AN_ACCOUNT = re.compile(rb"(?<!idempotency-)key|auth|token|secret|organization|project")
_TRACING = (b"traceparent", b"tracestate")
_FEATURES = (b"openai-beta", b"typesafe-", b"x-typesafe-", b"user-agent", *_TRACING)
_NEVER = (
    b"host",
    b"connection",
    b"keep-alive",
    b"transfer-encoding",
    b"upgrade",
    b"expect",
    b"trailer",
    b"accept-encoding",
    b"content-",
    b"proxy-",
    b"cookie",
    b"origin",
    b"forwarded",
    b"x-forwarded-",
    b"x-cascade-",
)


class Caller:
    __slots__ = ("headers", "key", "search")

    def __init__(self, headers: Mapping[bytes, bytes], search: bytes = b"") -> None:
        self.headers = headers
        self.search = search.decode("latin-1")
        given = next(filter(None, map(headers.get, _KEY_HEADERS)), b"")
        self.key = (given[6:] if given[:7].lower().rstrip() == b"bearer" else given).strip()

    @property
    def starts_at_flagship(self) -> bool:
        return self.headers.get(b"x-cascade-start", b"").lower() == b"flagship"

    def account(self) -> list[object]:
        """All that may tell a flagship who pays. Some SDKs send a fixed bearer token, and the real key beside it."""
        return [self.search, sorted(pair for pair in self.headers.items() if _NAMES_AN_ACCOUNT.search(pair[0]))]

    def seal(self, request_id: str) -> bytes:
        """Proves later that the same key is back, without storing the key or linking its requests."""
        return hashlib.sha256(request_id.encode() + self.key).digest()[:16]

    def tracing(self) -> dict[str, str]:
        return {name.decode(): self.headers[name].decode("latin-1") for name in _TRACING if name in self.headers}

    def for_flagship(self, *, with_key: bool) -> dict[str, str]:
        """On the proxy's own key, a caller must not choose the organisation or project that is billed."""
        return {
            name.decode("latin-1"): value.decode("latin-1")
            for name, value in self.headers.items()
            if (name != b"te" and not name.startswith(_NEVER) if with_key else name.startswith(_FEATURES))
        }
