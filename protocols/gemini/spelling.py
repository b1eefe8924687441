"""Gemini takes every field in camelCase or snake_case, and one object where it expects a list of them."""

import re
from functools import cached_property
from typing import Any

from protocols.failure import invalid
from protocols.fields import Fields
from protocols.request import Request
from protocols.wire import Json

_SNAKE = re.compile(r"_([a-z])")


def camel(fields: Json) -> Json:
    return {_SNAKE.sub(lambda match: match[1].upper(), name): value for name, value in fields.items()}


def listed(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


class CamelFields(Fields):
    """Gives the fields that it knows in camelCase, and the others as they came."""

    @cached_property
    def _snake(self) -> dict[str, str]:
        names = {re.sub("[A-Z]", lambda match: f"_{match[0].lower()}", name): name for name in self.types | self.unread}
        return {snake: name for snake, name in names.items() if snake != name}

    def read(self, value: Any, path: str, request: Request) -> Json:
        if type(value) is dict and not self._snake.keys().isdisjoint(value):
            given, value = value, {self._snake.get(name, name): item for name, item in value.items()}
            if len(value) < len(given):
                raise invalid(path, "gives one field in both spellings")
        return super().read(value, path, request)
