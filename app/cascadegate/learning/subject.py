"""What the classifier is asked, and what it answers. Importing this loads no numerical library."""

from typing import Literal

from msgspec import Struct

Kind = Literal["noul", "choice", "score"]
Doubt = Literal["too_long", "unfamiliar"]


class Subject(Struct, frozen=True):
    """A question, apart from the state that it is asked about."""

    key: str
    """The learning task's identity. Subjects with one key have the same content."""
    kind: Kind
    instructions: str
    options: tuple[tuple[str, str], ...]
    """Names and descriptions. A noul has "no" then "yes"; a score has its levels in order, named from "0"."""


class Prediction(Struct, frozen=True):
    probabilities: tuple[float, ...]
    """One per option. The largest is the chance that the flagship would pick that option."""
    doubt: Doubt | None
    """Why the answer must not ship, whatever its probabilities."""
    lesson: bytes
    """What `Classifier.teach` needs once the answer is known. Empty when there is nothing to learn."""
