"""Finished trials, a line each, so that a run can be stopped at any moment and never pays twice."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec
from platformdirs import user_cache_path

from cascadegate.analysis.calibration.trials import Trial
from cascadegate.analysis.cases.fields import InputError
from cascadegate.jsontext import encode

_HEADER = b'{"cascadegate_checkpoint":1}\n'
_decode = msgspec.json.Decoder(tuple[str, str, Trial]).decode


def usual_path(cases: Path) -> Path:
    name = hashlib.sha256(bytes(cases.resolve())).hexdigest()[:16]
    return user_cache_path("cascadegate") / "calibrate" / f"{name}.jsonl"


class Checkpoint:
    def __init__(self, path: Path | None, rungs: Iterable[str], *, fresh: bool) -> None:
        """`rungs` are fingerprints. With no path, trials are only held in memory."""
        self.trials: dict[str, dict[str, Trial]] = {rung: {} for rung in rungs}
        """By rung, then by the digest of the case."""
        self._file: IO[bytes] | None = None
        if path:
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._file = path.open("a+b")
                self._load(path, self._file, fresh)
            except OSError as error:
                raise InputError(f"--checkpoint: {path}: {error.strerror}") from None

    def add(self, rung: str, case: str, trial: Trial) -> None:
        self.trials[rung][case] = trial
        if self._file and not trial.failure:
            try:
                self._file.write(encode((rung, case, trial)) + b"\n")
                self._file.flush()
            except OSError as error:
                raise InputError(f"--checkpoint: {self._file.name}: {error.strerror}") from None

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _load(self, path: Path, file: IO[bytes], fresh: bool) -> None:
        file.seek(0)
        line = file.readline(len(_HEADER))
        if not _HEADER.startswith(line):
            file.close()
            raise InputError(f"--checkpoint: {path} is some other file, and was left as it is.")
        if fresh or line != _HEADER:
            file.truncate(0)
            file.write(_HEADER)
            return
        for line in file:
            with suppress(ValueError):
                rung, case, trial = _decode(line)
                if rung in self.trials:
                    self.trials[rung][case] = trial
        # A line that was torn by a crash must not swallow the next one.
        if not line.endswith(b"\n"):
            file.write(b"\n")
