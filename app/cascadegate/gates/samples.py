import asyncio
from collections import Counter

from cascadegate.config.checks import Samples
from cascadegate.gates.base import Candidate, Effort


class SamplesScore:
    """The share of several local answers that agree with the one to be served."""

    effort = Effort.MODEL

    def __init__(self, config: Samples) -> None:
        self._config = config

    async def score(self, candidate: Candidate) -> float | None:
        count, services = self._config.count, candidate.services
        others = await services.resample(count - 1, self._config.temperature)
        # A judge is paid by the call, so each wording is compared once.
        wordings = [other.shown for other in others]
        distinct, times = dict(zip(wordings, others, strict=True)), Counter(wordings)
        async with asyncio.TaskGroup() as group:
            same = {text: group.create_task(services.agree(candidate, other)) for text, other in distinct.items()}
        return (1 + sum(times[text] for text, verdict in same.items() if verdict.result())) / count
