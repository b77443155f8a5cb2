"""The configs that need no file."""

import os

from cascadegate.jsontext import Json


def _hosted(api: str, url: str, key_variable: str) -> Json:
    own_key = {"api_key_env": key_variable} if os.environ.get(key_variable, "").strip() else {}
    return {"api": api, "url": url, "needs_key": True, **own_key}


def built_in() -> Json:
    on_first_use = {"preload": False}
    return {
        "backends": {
            "encoder": {"api": "encoder", **on_first_use},
            "smollm2-135m": {"api": "embedded", "model": "HuggingFaceTB/SmolLM2-135M-Instruct", **on_first_use},
            "smollm2-360m": {"api": "embedded", "model": "HuggingFaceTB/SmolLM2-360M-Instruct", **on_first_use},
            "openai": _hosted("openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
            "typesafe": _hosted("systemone", "https://api.typesafe.ai", "TYPESAFE_API_KEY")
            | {"price": {"input": 0.042}},
        },
        "routes": {
            "offline-chat": {
                "api": "chat",
                "models": ["offline"],
                "ladder": ["smollm2-135m", "smollm2-360m"],
                "gate": {"min_score": 0.5},
            },
            "offline-systemone": {
                "api": "systemone",
                "models": ["offline"],
                "ladder": ["encoder"],
                "gate": {"band": [0.2, 0.8], "min_confidence": 0.6},
            },
            "chat": {"api": "chat", "ladder": ["smollm2-360m", "openai"]},
            "systemone": {"api": "systemone", "ladder": ["encoder", "typesafe"]},
        },
    }


def two_rungs(local: str, local_model: str | None, flagship: str, flagship_model: str | None) -> Json:
    """A route for each API, since a URL does not say which of them its server speaks."""
    return {
        "backends": {
            name + suffix: {"api": api, "url": url, "model": model}
            for api, suffix in (("openai", ""), ("systemone", "-systemone"))
            for name, url, model in (("local", local, local_model), ("flagship", flagship, flagship_model))
        },
        "routes": {
            "chat": {"api": "chat", "ladder": ["local", "flagship"]},
            "systemone": {"api": "systemone", "ladder": ["local-systemone", "flagship-systemone"]},
        },
    }
