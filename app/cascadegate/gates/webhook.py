import asyncio
import os
from typing import Any

from cascadegate.config import checks
from cascadegate.gates.base import Candidate
from cascadegate.gates.hook import Hook
from cascadegate.jsontext import Json


class Webhook(Hook):
    reason = "webhook"

    def __init__(self, config: checks.Webhook) -> None:
        self._config = config
        self._headers = {"content-type": "application/json"}
        if config.api_key_env:
            if not (key := os.environ.get(config.api_key_env, "").strip()):
                raise ValueError("the variable that api_key_env names is not set")
            self._headers["authorization"] = f"Bearer {key}"

    async def run(self, case: Json, candidate: Candidate) -> Any:
        async with asyncio.timeout(self._config.timeout):
            return await candidate.services.post(self._config.url, self._headers, case)
