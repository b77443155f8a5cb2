"""Who may come in."""

import base64
import hashlib
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from cascadegate.cascade.caller import Caller
from cascadegate.config.settings import Settings
from cascadegate.errors import Refusal
from cascadegate.network import is_loopback


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._loopback = is_loopback(settings.host)
        self._hosts = frozenset(map(str.lower, settings.allowed_hosts))
        # Comparing digests takes the same time however much of a key is right.
        self._keys = {_digest(key.get_secret_value().encode()) for key in settings.api_keys}
        self._admin_key = _digest(settings.admin_key.get_secret_value().encode()) if settings.admin_key else None

    def check_origin(self, headers: Mapping[bytes, bytes]) -> None:
        """Any web page can make the operator's browser call a loopback port, directly or through a name of its own."""
        host = headers.get(b"host", b"localhost")
        if self._loopback and not _is_local(host, self._hosts):
            raise Refusal(403, "foreign_host", "This proxy listens on loopback. Add other names to `allowed_hosts`.")
        origin = headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2].lower() != host.lower():
            raise Refusal(403, "foreign_origin", "Requests from other web pages are refused.")

    def check_caller(self, caller: Caller) -> None:
        if self._keys and _digest(caller.key) not in self._keys:
            raise Refusal(401, "invalid_api_key", "Send one of the proxy's CASCADE_API_KEYS as a bearer token.")
        # A browser sends the admin password to every path, and a caller's key may be passed on to a flagship.
        if (
            self._admin_key
            and caller.key[:6].lower() == b"basic "
            and _digest(_password(caller.key)) == self._admin_key
        ):
            raise Refusal(401, "invalid_api_key", "The admin password is not an API key.")

    def check_admin(self, caller: Caller) -> None:
        if self._admin_key is None:
            if not self._loopback:
                raise Refusal(403, "admin_key_not_set", "Off loopback, this page needs CASCADE_ADMIN_KEY to be set.")
        elif _digest(_password(caller.key)) != self._admin_key:
            raise Refusal(401, "admin_key_required", "Give CASCADE_ADMIN_KEY as the password, with any user name.")


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _password(credentials: bytes) -> bytes:
    if credentials[:6].lower() == b"basic ":
        with suppress(ValueError):
            return base64.b64decode(credentials[6:]).partition(b":")[2]
    return credentials


@lru_cache(maxsize=64)
def _is_local(host: bytes, allowed: frozenset[str]) -> bool:
    name = host.decode("latin-1").lower()
    name = name if name.endswith("]") else name.rsplit(":", 1)[0]
    return is_loopback(name) or name in allowed
