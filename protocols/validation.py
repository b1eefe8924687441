"""Checking a model's JSON against the caller's schema."""

import re
from collections.abc import Callable
from functools import lru_cache

import jsonschema_rs

from protocols.failure import Failure, invalid, violation
from protocols.wire import Json, decode, encode

MAX_CACHED_SCHEMA_BYTES = 32_000
MAX_PLAIN_WORK = 10_000_000
_UNBOUNDED = re.compile(rb'"(\$\w*[rR]ef|pattern\w*|unevaluated\w+|multipleOf)":')
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000, size_limit=2**20)

# `fault`, or something that runs it under limits: a few bytes of schema can make it run for ever, or crash.
Judge = Callable[[bytes, bytes | None], str | None]
TOO_COSTLY = "takes too much time or memory to check"


class Schema:
    def __init__(self, schema: Json, path: str, judge: Judge) -> None:
        self._text, self._judge = encode(schema), judge
        if problem := judge(self._text, None):
            raise invalid(path, f"does not hold a JSON Schema that can be checked: it {problem}")

    def check(self, text: str, subject: str) -> None:
        problem = self._judge(self._text, text.encode())
        if problem == TOO_COSTLY:
            raise Failure(422, "schema_too_costly", f"{subject} {problem} against its schema. Simplify the schema.")
        if problem:
            raise violation(f"{subject} {problem}.")


def plainly_sound(schema: bytes, instance: bytes | None) -> bool:
    """False also where finding out might be slow. A plain schema costs at most its size times the instance's."""
    if len(schema) * max(len(instance or b""), 1000) > MAX_PLAIN_WORK or _UNBOUNDED.search(schema):
        return False
    try:
        validator = _cached(schema)
        return instance is None or validator.is_valid(decode(instance))
    except (ValueError, jsonschema_rs.ReferencingError):
        return False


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
