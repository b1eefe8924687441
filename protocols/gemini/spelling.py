"""Gemini takes every field in camelCase or snake_case, and one object where it expects a list of them."""

import re
from typing import Any

from protocols.fields import Fields
from protocols.request import Request
from protocols.wire import Json

_SNAKE = re.compile(r"_([a-z])")


def camel(fields: Json) -> Json:
    for name in fields:
        if "_" in name:
            return {_SNAKE.sub(lambda match: match[1].upper(), name): value for name, value in fields.items()}
    return fields


def listed(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


class CamelFields(Fields):
    def read(self, value: Any, path: str, request: Request) -> Json:
        return super().read(camel(value) if type(value) is dict else value, path, request)
