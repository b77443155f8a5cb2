"""Rewrites the parts of the docs that come from the code. Each lies between `<!-- NAME -->` and `<!-- end -->`."""

import json
import re
from collections.abc import Callable
from pathlib import Path

import typer.main
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from cascadegate.cli import app
from cascadegate.config import backends, gate, routes, settings
from cascadegate.reasons import MEANINGS

DOCS = Path(__file__).parent


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    empty = field.default_factory or field.default in (None, [], {}) or isinstance(field.default, BaseModel)
    return "" if empty else f"`{json.dumps(field.default).strip(chr(34))}`"


def _keys(model: type[BaseModel], only: Callable[[str], bool] = lambda _: True) -> str:
    rows = [
        f"| `{field.alias or name}` | {_default(field)} | {field.description} |"
        for name, field in model.model_fields.items()
        if only(name)
    ]
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows])


def _backend_keys() -> dict[str, str]:
    kinds = {"remote": backends.RemoteBackend, "embedded": backends.EmbeddedBackend, "encoder": backends.EncoderBackend}
    shared = set.intersection(*(set(model.model_fields) for model in kinds.values())) - {"api", "model"}
    own = {name: _keys(model, lambda key: key not in shared) for name, model in kinds.items()}
    return own | {"backend": _keys(backends.RemoteBackend, shared.__contains__)}


def _commands() -> str:
    sections = []
    for name, command in typer.main.get_group(app).commands.items():
        rows = [f"| `{', '.join(one.opts)}` | {getattr(one, 'help', '')} |" for one in command.params]
        sections.append(
            "\n".join([f"## {name}", "", command.help or "", "", "| Argument | Meaning |", "|---|---|", *rows])
        )
    return "\n\n".join(sections)


def rendered(page: str) -> str:
    parts = _backend_keys() | {
        "top": _keys(settings.Settings),
        "store": _keys(settings.StoreConfig),
        "limits": _keys(settings.Limits),
        "price": _keys(backends.Price),
        "route": _keys(routes.RouteConfig),
        "cache": _keys(routes.CacheConfig),
        "gate": _keys(gate.GateConfig),
        "reasons": "\n".join(["| Reason | Meaning |", "|---|---|", *(f"| `{k}` | {v} |" for k, v in MEANINGS.items())]),
        "commands": _commands(),
    }
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n{parts[found[1]]}\n<!-- end -->",
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    for path in DOCS.glob("*.md"):
        if (page := rendered(before := path.read_text())) != before:
            path.write_text(page)
