"""Checking a model's JSON against the caller's schema."""

from functools import lru_cache

import jsonschema_rs

from protocols.failure import invalid, violation
from protocols.wire import Json, decode, encode

MAX_CACHED_SCHEMA_BYTES = 32_000
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000, size_limit=2**20)


class Schema:
    def __init__(self, schema: Json, path: str) -> None:
        text = encode(schema)
        try:
            self._validator = (_cached if len(text) <= MAX_CACHED_SCHEMA_BYTES else _compiled)(text)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            reason = str(error).partition("\n")[0][:300]
            raise invalid(path, f"does not hold a JSON Schema that can be checked: {reason}") from None

    def check(self, text: str, subject: str) -> None:
        try:
            self._validator.validate(decode(text.encode()))
        except jsonschema_rs.ValidationError as error:
            # The place in the schema says what is wrong without quoting the reply.
            rule = "/".join(map(str, error.schema_path))[:200]
            missing = f": {error.message[:200]}" if rule.endswith("required") else ""
            raise violation(f"{subject} broke the schema's rule at /{rule}{missing}.") from None
        except ValueError:
            raise violation(f"{subject} is not valid JSON.") from None


def _compiled(text: bytes) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(decode(text), offline=True, validate_formats=False, pattern_options=_PATTERNS)


_cached = lru_cache(maxsize=256)(_compiled)
