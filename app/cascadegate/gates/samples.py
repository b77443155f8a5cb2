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
        return (1 + sum([await services.agree(candidate, other) for other in others])) / count
