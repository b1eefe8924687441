"""Checking a model's JSON against the caller's schema."""

from collections.abc import Callable
from functools import lru_cache

import jsonschema_rs

from protocols.failure import invalid, violation
from protocols.wire import Json, decode, encode

MAX_CACHED_SCHEMA_BYTES = 32_000
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000, size_limit=2**20)

# `fault`, or something that runs it under limits: a few bytes of schema can make it run for ever, or crash.
Judge = Callable[[bytes, bytes | None], str | None]


class Schema:
    def __init__(self, schema: Json, path: str, judge: Judge) -> None:
        self._text, self._judge = encode(schema), judge
        if problem := judge(self._text, None):
            raise invalid(path, f"does not hold a JSON Schema that can be checked: it {problem}")

    def check(self, text: str, subject: str) -> None:
        if problem := self._judge(self._text, text.encode()):
            raise violation(f"{subject} {problem}.")


def fault(schema: bytes, instance: bytes | None) -> str | None:
    """What is wrong with the instance or, without one, with the schema. It names places and quotes no value."""
    try:
        validator = (_cached if len(schema) <= MAX_CACHED_SCHEMA_BYTES else _compiled)(schema)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        place = _pointer(getattr(error, "instance_path", []))
        return f"is not valid at /{place}" if place else "has a reference or a dialect that cannot be resolved"
    try:
        # Explaining costs far more than deciding, so it is kept for what is wrong.
        if instance is not None and not validator.is_valid(value := decode(instance)):
            validator.validate(value)
    except jsonschema_rs.ValidationError as error:
        rule, missing = _pointer(error.schema_path), error.kind.name == "required"
        return f"broke the schema's rule at /{rule}" + (f": {error.message[:200]}" if missing else "")
    except ValueError:
        return "is not valid JSON"
    return None


def _pointer(path: list[str | int]) -> str:
    return "/".join(map(str, path))[:200]


def _compiled(text: bytes) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(decode(text), offline=True, validate_formats=False, pattern_options=_PATTERNS)


_cached = lru_cache(maxsize=256)(_compiled)
