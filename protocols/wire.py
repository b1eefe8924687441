"""JSON as it travels."""

import gc
import re
from typing import Any

import msgspec

from protocols.failure import invalid

Json = dict[str, Any]

MAX_DEPTH = 256
MAX_VALUES = 2_000_000  # a value can take two bytes to send, and a hundred to hold
# Each value but the first follows a comma or an opening bracket that is outside any string.
_THOUSAND_VALUES = re.compile(rb'(?:[^",\[{]*+(?:"[^"\\]*+(?:\\.[^"\\]*+)*+"[^",\[{]*+)*+[,\[{]){1000}')
_LONE_SURROGATE = re.compile(rb"\\ud(?:[89ab][0-9a-f]{2}(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f][0-9a-f]{2})", re.I)

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode
_skip_object = msgspec.json.Decoder(msgspec.defstruct("Skipped", [])).decode


def decode(data: bytes) -> Any:
    """Raises ValueError. JavaScript clients cut strings inside a pair; the half that is left becomes U+FFFD."""
    try:
        try:
            return _decode(data)
        except msgspec.DecodeError:
            if b"\\ud" not in data and b"\\uD" not in data:
                raise
            # With escaped backslashes respelt, every backslash that is left begins an escape.
            return _decode(_LONE_SURROGATE.sub("\ufffd".encode(), data.replace(b"\\\\", b"\\u005c")))
    except RecursionError:
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep") from None


def _decode_counted(data: bytes) -> Any:
    """For what a caller wrote. A provider's embeddings and logprobs may rightly hold more."""
    if len(data) > MAX_VALUES and _too_many_values(data):
        raise ValueError(f"it holds more than {MAX_VALUES:,} values")
    return decode(data)


def decode_body(data: bytes) -> Json:
    body = parse_body(data)
    if len(data) > 2 * MAX_DEPTH:
        check_depth(body)
    return body


def parse_body(data: bytes) -> Json:
    try:
        body = _decode_counted(data)
    except ValueError as error:
        raise invalid("", f"cannot be read as JSON: {error}") from None
    if type(body) is not dict:
        raise invalid("", "must be a JSON object")
    return body


def check_depth(body: Json) -> None:
    # get_referents lists the children of a whole level in one C call.
    level: list[Any] = [body]
    for _ in range(MAX_DEPTH):
        if not (level := gc.get_referents(*level)):
            return
    if any(type(item) in (dict, list) for item in level):
        raise invalid("", f"cannot be read as JSON: it nests more than {MAX_DEPTH} levels deep")


def _too_many_values(data: bytes) -> bool:
    if sum(map(data.count, b",[{")) < MAX_VALUES:
        return False
    end = 0
    for _ in range(MAX_VALUES // 1000):
        if not (match := _THOUSAND_VALUES.match(data, end)):
            return False
        end = match.end()
    return True


def has_more_values(value: Any, limit: int) -> bool:
    level = [value]
    while limit >= 0 and (level := gc.get_referents(*level)):
        limit -= len(level)
    return limit < 0


def as_text(value: Any) -> str:
    return encode(value).decode()


def as_object(text: str) -> Json | None:
    try:
        value = _decode_counted(text.encode())
    except ValueError:
        return None
    return value if type(value) is dict else None


def is_object(text: str) -> bool:
    try:
        _skip_object(text)
    except (ValueError, RecursionError):
        return as_object(text) is not None
    return True


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def without(fields: Json | None, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names} if fields else {}
