"""The entries of a gate's `checks` and `score`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from cascadegate.config.fields import Regex, Seconds, Section, Url, shorthand


class RegexCheck(Section):
    must_match: Regex | None = None
    """A pattern that must occur in the answer."""
    must_not_match: Regex | None = None
    """A pattern that must not."""

    @model_validator(mode="after")
    def _has_a_pattern(self) -> Self:
        if self.must_match is None and self.must_not_match is None:
            raise ValueError("needs must_match or must_not_match")
        return self


def _json_path(path: str) -> str:
    import jsonpath

    try:
        jsonpath.compile(path, strict=True)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"is not a valid JSONPath: {error.message}") from None
    return path


def _plain_key(key: str) -> str:
    if not key or key.startswith(("$.", "$[", "@.")):
        raise ValueError("must be the name of a key beside the quote, not a path")
    return key


Key = Annotated[str, AfterValidator(_plain_key)]


class QuotesCheck(Section):
    path: Annotated[str, AfterValidator(_json_path)]
    """A JSONPath to the quotes in the answer."""
    value: Key | None = None
    """The key, beside each quote, of a value that must occur in that quote."""
    offsets: tuple[Key, Key] | None = None
    """The keys, beside each quote, of its start and end in a message."""
    id: Key | None = None
    """The key, beside each quote, of one or more ids that must occur in the request."""
    id_pattern: Regex | None = None
    """Finds the ids in the request. A quote must then lie in the passage that its id starts."""
    number_format: Literal["1,234.5", "1.234,5", "1 234,5", "1 234.5", "1'234.5"] | None = None
    """How the documents write numbers. Without it, one that reads two ways supports no value."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How the documents write dates. Without it, one that reads two ways supports no value."""
    bracketed: Literal["negative", "positive"] | None = None
    """The sign of a number in round brackets. Without it, such a number supports no value."""

    @model_validator(mode="after")
    def _every_key_has_an_effect(self) -> Self:
        for key, needed in (("id_pattern", "id"), ("date_order", "value"), ("bracketed", "value")):
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"{key} has no effect without {needed}")
        return self


class PythonHook(Section):
    function: Annotated[str, Field(pattern=r"^[\w.]+[:.]\w+$")]
    """An import path, as `module:function`."""
    timeout: Seconds = 5
    """Seconds to wait for it."""


class Webhook(Section):
    url: Url
    """Where the case is posted."""
    api_key_env: str | None = None
    """The environment variable that holds a bearer token for it."""
    timeout: Seconds = 5
    """Seconds to wait for it."""


class Samples(Section):
    count: Annotated[int, Field(ge=2, le=64)] = 5
    """Answers to compare, the served one included."""
    temperature: Annotated[float, Field(gt=0, le=2)] = 0.7
    """The lowest temperature for the extra answers."""


class Verifier(Section):
    backend: str
    """The backend that judges."""
    question: str = "Is `answer` a correct and complete response to `request`?"
    """A yes/no question about `request` and `answer`. The score is the probability of yes."""


class _OneOf(Section):
    python: Annotated[PythonHook, shorthand("function")] | None = None
    """Your own function."""
    webhook: Annotated[Webhook, shorthand("url")] | None = None
    """Your own service."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_name(cls, value: Any) -> Any:
        return {value: {}} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            names = ", ".join(field.alias or name for name, field in type(self).model_fields.items())
            raise ValueError(f"needs exactly one of: {names}")
        return self

    @property
    def chosen(self) -> tuple[str, Any]:
        fields = type(self).model_fields
        return next((fields[name].alias or name, value) for name, value in self if value is not None)


class CheckConfig(_OneOf):
    json_schema: dict[str, Any] | None = Field(None, alias="schema")
    """A JSON Schema that the answer must meet."""
    regex: Annotated[RegexCheck, shorthand("must_match")] | None = None
    """A pattern that the answer must or must not hold."""
    quotes: Annotated[QuotesCheck, shorthand("path")] | None = None
    """Quotes that must occur in the request."""


class ScoreConfig(_OneOf):
    logprobs: Section | None = None
    """The model's own probability: its weakest token, or a question's top outcome."""
    samples: Samples | None = None
    """Agreement among several local answers."""
    verifier: Annotated[Verifier, shorthand("backend")] | None = None
    """Another backend's judgement."""
