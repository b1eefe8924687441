"""The fields of one kind of wire object. Reading through them checks types and accounts for every field."""

from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_
from typing import Any, TypeVar

from msgspec import Struct, ValidationError, convert, defstruct

from protocols.failure import invalid
from protocols.losses import Severity
from protocols.parts import Opaque
from protocols.request import Request
from protocols.wire import Json

T = TypeVar("T")

NUMBER = (int, float)
ANYTHING = (str, int, float, bool, list, dict)
_TYPE_NAMES = {
    str: "a string",
    int: "an integer",
    float: "a number",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
}


class Unread(Struct, frozen=True):
    """A known field that only its own protocol can carry. Its `harmless` values ask for nothing."""

    reason: str = "the provider's protocol has no such field"
    severity: Severity = "minor"
    harmless: tuple[Any, ...] = ()
    guarded: bool = False
    held: bool = False


DROPPED = Unread()
BREAKING = Unread(severity="breaking")
GUARDED = Unread(guarded=True)
HELD = Unread("only the provider that holds it can read it", "breaking", held=True)
RESIDENCY = Unread("the provider's protocol cannot promise where data goes", "forbidden")
# Routers take these in every protocol, to choose other models, providers or paid extras.
ROUTING = dict.fromkeys(("models", "provider", "plugins"), GUARDED)
_UNKNOWN = Unread("Candor does not know this field")


class Fields:
    def __init__(self, *required: str, **fields: type | tuple[type, ...] | Unread) -> None:
        self.required = required
        self.unread = {name: rule for name, rule in fields.items() if isinstance(rule, Unread)}
        self.types = {
            name: rule if isinstance(rule, tuple) else (rule,)
            for name, rule in fields.items()
            if not isinstance(rule, Unread)
        }
        # Most objects have the right types and nothing to account for, which msgspec can see at once.
        usual = [
            (name, reduce(or_, kinds)) if name in required else (name, reduce(or_, (*kinds, None)), None)
            for name, kinds in self.types.items()
        ]
        self._usual = defstruct("Usual", usual, kw_only=True, forbid_unknown_fields=True, gc=False)

    def read(self, value: Any, path: str, request: Request) -> Json:
        """A null counts as absent."""
        try:
            convert(value, self._usual)
        except ValidationError:
            self._account_for(value, path, request)
        return value  # type: ignore[no-any-return]

    def _account_for(self, value: Any, path: str, request: Request) -> None:
        if type(value) is not dict:
            raise invalid(path, "must be an object")
        types = self.types
        for name, item in value.items():
            if name not in types:
                account_for(self.unread.get(name, _UNKNOWN), item, f"{path}.{name}", request)
            elif type(item) not in types[name] and item is not None:
                raise invalid(f"{path}.{name}", "must be " + " or ".join(_TYPE_NAMES[kind] for kind in types[name]))
        for name in self.required:
            if value.get(name) is None:
                raise invalid(f"{path}.{name}", "is required")


def account_for(rule: Unread, value: Any, path: str, request: Request) -> None:
    # An empty object can switch a feature on, so it counts.
    if value is None or value == [] or value in rule.harmless:
        return
    path = path.removeprefix(".")
    request.losses.add(path, "dropped", rule.reason, rule.severity)
    if rule.guarded:
        request.guarded.append(path)
    if rule.held:
        request.held.append(path)


def kind_of(value: Any, path: str, usual: str | None = None) -> str:
    if type(value) is not dict:
        raise invalid(path, "must be an object")
    kind = value.get("type") or usual
    if type(kind) is not str:
        raise invalid(f"{path}.type", "must be a string")
    return kind


def one_of(value: Any, options: Mapping[str, T], path: str) -> T:
    if type(value) is not str or value not in options:
        raise invalid(path, "must be one of " + ", ".join(options))
    return options[value]


def strings(value: Any, path: str) -> list[str]:
    if type(value) is not list or any(type(item) is not str for item in value):
        raise invalid(path, "must be an array of strings")
    return value


def at_least(minimum: int, value: int | None, path: str) -> int | None:
    if value is not None and value < minimum:
        raise invalid(path, f"must be at least {minimum}")
    return value


def opaque(source: Json, kind: str, path: str, request: Request, severity: Severity = "breaking") -> Opaque:
    request.losses.add(path, "dropped", f"the provider's protocol cannot carry {kind[:60]!r}", severity)
    note_held_ids(source, path, request)
    return Opaque(source)


_HELD_IDS: Collection[str] = {
    *("file_id", "file_ids", "vector_store_ids", "container", "container_id", "skill_id", "connector_id"),
    *("tunnel_id", "fileSearchStoreNames", "file_search_store_names", "retrieval"),
}


def note_held_ids(value: Any, path: str, request: Request) -> None:
    """Hosted tools and their blocks pass unread, but may name what the provider holds for another tenant."""
    if type(value) is list:
        for item in value:
            note_held_ids(item, path, request)
    elif type(value) is dict:
        for name, item in value.items():
            if name in _HELD_IDS and item and not (name == "container" and type(item) is dict):
                request.held.append(f"{path}.{name}")
            else:
                note_held_ids(item, path, request)
