"""What is kept of an item so that it can be learned from later."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from cascadegate.learning.arrays import Floats, Integers, unit
from cascadegate.learning.pace import paced
from cascadegate.learning.shelf import Example

CAPACITY = 4096
"""The most states that one task learns from."""


class Forecast(msgspec.Struct, frozen=True, array_like=True):
    """What a model said about an item before it had the label."""

    option: int
    log_odds: float
    repeat: bool
    """The very same state was among the model's examples."""


class Lesson(msgspec.Struct, frozen=True, array_like=True):
    encoder: bytes
    features: bytes
    forecast: Forecast | None


@dataclass(frozen=True)
class Syllabus:
    """A task's examples as arrays, oldest first, with one row per distinct state."""

    vectors: Floats
    targets: Floats
    human: Integers
    """The rows that a person labelled."""
    record: list[tuple[Forecast, bool]]
    """Past forecasts, and whether the flagship agreed. Feedback is left out, being no random sample."""


_decoder = msgspec.msgpack.Decoder(Lesson)


def pack_lesson(encoder: bytes, features: bytes, forecast: Forecast | None) -> bytes:
    return msgspec.msgpack.encode(Lesson(encoder, features, forecast))


def pack_features(vector: Floats) -> bytes:
    """A byte a dimension. Only the direction matters, so the scale is dropped."""
    return np.rint(vector * (127 / max(np.abs(vector).max(), 1e-12))).astype(np.int8).tobytes()


def unpack_features(features: Sequence[bytes], width: int) -> Floats:
    return unit(np.frombuffer(b"".join(features), np.int8).reshape(-1, width).astype(np.float32))


def pack_target(target: Sequence[float]) -> bytes | None:
    """None if these are not the weights of a distribution."""
    total = sum(target)
    if not 0 < total < np.inf or min(target) < 0:
        return None
    return np.divide(target, total).astype("<f2").tobytes()


def compile_syllabus(examples: Iterable[Example], encoder: bytes, width: int, options: int) -> Syllabus:
    """Skips examples that are damaged, or that another encoder made. A state's newest label wins."""
    from_flagship: dict[bytes, bytes] = {}
    from_people: dict[bytes, bytes] = {}
    forecasts, outcomes = [], []
    for example in paced(examples):
        try:
            lesson = _decoder.decode(example.lesson)
        except msgspec.DecodeError:
            continue
        if lesson.encoder != encoder or len(lesson.features) != width or len(example.target) != 2 * options:
            continue
        labels = from_people if example.human else from_flagship
        labels.pop(lesson.features, None)
        labels[lesson.features] = example.target
        if lesson.forecast and not example.human:
            forecasts.append(lesson.forecast)
            outcomes.append(example.target)

    # People's labels come first for room, but leave the flagship's half of it.
    people = list(from_people.items())[-max(CAPACITY // 2, CAPACITY - len(from_flagship)) :]
    rows = ([label for label in paced(from_flagship.items()) if label[0] not in from_people] + people)[-CAPACITY:]
    chosen = _unpack_targets(outcomes, options).argmax(axis=1).tolist()
    return Syllabus(
        vectors=unpack_features([features for features, _ in rows], width),
        targets=_unpack_targets([target for _, target in rows], options),
        human=np.arange(len(rows) - len(people), len(rows)),
        record=[(said, said.option == option) for said, option in paced(zip(forecasts, chosen, strict=True))],
    )


def _unpack_targets(targets: Sequence[bytes], options: int) -> Floats:
    return np.frombuffer(b"".join(targets), "<f2").reshape(-1, options).astype(np.float32)
