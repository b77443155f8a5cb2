import jsonschema_rs

from cascadegate.gates.base import Candidate, Effort
from cascadegate.jsontext import Json
from cascadegate.protocols.schemas import compile_schema, meets
from cascadegate.reasons import Reason


class SchemaCheck:
    effort = Effort.INSTANT

    def __init__(self, schema: Json) -> None:
        try:
            self._validator = compile_schema(schema)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            raise ValueError(f"is not a valid JSON Schema: {str(error).splitlines()[0]}") from None

    async def check(self, candidate: Candidate) -> Reason | None:
        return None if all(meets(text, self._validator) for text in candidate.answer.texts) else "schema"
