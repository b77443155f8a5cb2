import re

from cascadegate.errors import Refusal

_BOUNDARY = re.compile(r';\s*boundary\s*=\s*(?:"([^"]*)"|([^;\s]*))', re.IGNORECASE)


class Multipart:
    """A request with images. Only its first part, the JSON, is read; the rest passes as it came."""

    def __init__(self, content_type: str, content: bytes) -> None:
        named = _BOUNDARY.search(content_type)
        delimiter = b"--" + (named[1] or named[2] or "" if named else "").encode("latin-1")
        opening = content.find(delimiter)
        start = content.find(b"\r\n\r\n", opening) + 4
        end = content.find(b"\r\n" + delimiter, start)
        if delimiter == b"--" or min(opening, start - 4, end) < 0 or b"request" not in content[opening:start]:
            raise Refusal(400, "invalid_multipart", "A multipart body must start with a JSON part named 'request'.")
        self.content_type = content_type
        self.request = content[start:end]
        self._content, self._start, self._end = content, start, end

    def with_request(self, request: bytes) -> bytes:
        return self._content[: self._start] + request + self._content[self._end :]
