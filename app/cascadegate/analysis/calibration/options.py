from dataclasses import dataclass, field
from pathlib import Path

from cascadegate.errors import ConfigError


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the operator asked of one run. `cascadegate calibrate --help` explains each."""

    route: str
    built_in: bool = False
    """There is no config file yet, so the YAML must be a whole one."""
    candidates: list[str] = field(default_factory=list)
    model: str | None = None
    max_error: float | None = None
    max_local_error: float | None = None
    ask_flagship: bool = False
    flagship_key_env: str | None = None
    flagship_latency: float | None = None
    recorded: bool = False
    feedback: bool = False
    concurrency: int = 1
    checkpoint: Path | None = None
    fresh: bool = False

    def __post_init__(self) -> None:
        for name, share in (("max-error", self.max_error), ("max-local-error", self.max_local_error)):
            if share is not None and not 0 < share < 1:
                raise ConfigError(f"--{name}: must lie between 0 and 1, as 0.02 does for 2%")
        if self.concurrency < 1:
            raise ConfigError("--concurrency: must be 1 or more")
        if self.flagship_latency is not None and not 0 <= self.flagship_latency < 1e6:
            raise ConfigError("--flagship-latency: must be 0 seconds or more")
