"""Templates, and the headers that keep a page to itself."""

import base64
import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from math import inf
from typing import Any

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from cascadegate.analysis.wording import dollars, percent
from cascadegate.reasons import MEANINGS
from cascadegate.server.status import review


def render(template: str, headers: dict[str, str], context: dict[str, Any]) -> HTMLResponse:
    content = _environment().get_template(template).render(context)
    return HTMLResponse(content, headers=headers | {"content-security-policy": _policy()})


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
    )
    environment.filters.update(percent=percent, dollars=dollars, number=_number, duration=_duration, clock=_clock)
    environment.filters.update(prose=_prose, clipped=_clipped)
    environment.globals.update(meanings=MEANINGS, review=review, style=_asset("style.css"), script=_asset("try.js"))
    return environment


@cache
def _policy() -> str:
    style, script = (
        base64.b64encode(hashlib.sha256(_asset(name).encode()).digest()).decode() for name in ("style.css", "try.js")
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; img-src data:;"
        " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "templates" / name).read_text(encoding="utf-8"))


def _number(value: float) -> str:
    return f"{value:,.0f}"


def _duration(seconds: float) -> str:
    if seconds == inf:
        return "10 min or more"
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _clock(at: float, form: str = "%H:%M") -> str:
    return datetime.fromtimestamp(at, UTC).strftime(form)


def _prose(text: str) -> Markup:
    """Sets what is between backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _clipped(text: str, length: int = 2000) -> str:
    """Keeps both ends, since a conversation's last turn matters most."""
    return text if len(text) <= length else f"{text[: length // 2]} […] {text[-length // 2 :]}"
