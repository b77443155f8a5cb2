"""Settings from a file or a built-in config, then the environment, then the command line."""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource, SettingsError

from cascadegate.config import defaults
from cascadegate.config.settings import Settings
from cascadegate.errors import ConfigError
from cascadegate.jsontext import Json


@dataclass(frozen=True)
class ConfigSource:
    """Where settings come from, kept so that they can be read again."""

    path: Path | None = None
    preset: Json | None = None
    overrides: Json = field(default_factory=dict)

    def load(self) -> Settings:
        base = _read(self.path) if self.path else self.preset or defaults.built_in()
        try:
            return Settings(**_merged(_merged(base, EnvSettingsSource(Settings)()), self.overrides))
        except SettingsError as error:
            raise ConfigError(f"a CASCADE_ variable is not valid JSON: {error}") from None
        except ValidationError as error:
            raise ConfigError(_describe(error)) from None

    def extend_import_path(self) -> None:
        """Lets a `python` check live beside the config file."""
        if self.path and (folder := str(self.path.resolve().parent)) not in sys.path:
            sys.path.append(folder)


class _UniqueKeyLoader(yaml.SafeLoader):
    """YAML keeps the last of two equal keys, which would drop a route or a bar in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != "tag:yaml.org,2002:merge":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} appears twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def _read(path: Path) -> Json:
    try:
        document = yaml.load(path.read_bytes(), _UniqueKeyLoader)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{path}{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: is not UTF-8 text") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path}: must be a mapping with the keys backends and routes")
    # BaseSettings takes its own options as arguments that start with an underscore.
    if stray := [key for key in document if not isinstance(key, str) or key.startswith("_")]:
        raise ConfigError(f"{stray[0]}: unknown key")
    return document


def _merged(base: Json, overrides: Json) -> Json:
    """Keeps the order of `base`, since the first matching route wins, and its spelling, since variables have none."""
    merged = dict(base)
    spelling = {str(key).lower().replace("-", "_"): key for key in base}
    for name, value in overrides.items():
        key = name if name in base else spelling.get(name, name)
        both_sections = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged


def _describe(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    location = [str(part) for part in first["loc"] if part != "[key]" and not str(part).startswith("literal[")]
    if location[:1] == ["backends"] and len(location) > 2:
        del location[2]  # The tag that pydantic adds for the backend's `api`.
    if first["type"].startswith("union_tag"):
        location.append("api")
    if location[-2:] == ["learn", "bool"]:
        return f"{'.'.join(location[:-1])}: must be true, false or feedback"
    return ": ".join(filter(None, (".".join(location), _problem(first))))


def _problem(details: ErrorDetails) -> str:
    match details["type"]:
        case "extra_forbidden":
            return "unknown key"
        case "missing":
            return "is required"
        case "union_tag_invalid" | "union_tag_not_found":
            return "must be openai, systemone, embedded or encoder"
        case "model_type" | "dict_type" | "model_attributes_type":
            return "must be a mapping of keys to values"
        case _:
            return details["msg"].removeprefix("Value error, ").replace("Input should", "must")
