"""JSON Schema in each protocol's dialect. Only schema positions are touched, never names or example values."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

from protocols.wire import Json, encode, without

_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_NESTED = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains", "additionalProperties"),
    *("unevaluatedProperties", "propertyNames", "anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
)
_UNIONS = ("oneOf", "anyOf", "allOf")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_OPENAPI_NAMES = {"any_of": "anyOf", "ref": "$ref", "defs": "$defs", "additional_properties": "additionalProperties"}
_OPENAPI_NAMES |= {name[:3] + "_" + name[3:].lower(): name for name in _COUNTS} | {
    "property_ordering": "propertyOrdering"
}
_NEVER_STRICT = frozenset(
    {"not", "if", "dependentRequired", "dependentSchemas", "patternProperties", "propertyNames", "prefixItems"}
    | {"contains", "unevaluatedProperties", "unevaluatedItems", "minProperties", "maxProperties", "oneOf"}
)
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", *_COUNTS)


def rewritten(schema: Any, change: Callable[[Json], Json]) -> Any:
    if type(schema) is list:
        return [rewritten(item, change) for item in schema]
    if type(schema) is not dict:
        return schema
    schema = dict(change(schema))
    for name, value in schema.items():
        if name in _MAPS and type(value) is dict:
            schema[name] = {key: rewritten(child, change) for key, child in value.items()}
        elif name in _NESTED:
            schema[name] = rewritten(value, change)
    return schema


def nodes(schema: Any, depth: int = 0) -> Iterator[tuple[Json, int]]:
    stack = [(schema, depth)]
    while stack:
        node, depth = stack.pop()
        if type(node) is list:
            stack += [(item, depth) for item in node]
        elif type(node) is dict:
            yield node, depth
            for name, value in node.items():
                if name in _MAPS and type(value) is dict:
                    stack.append((list(value.values()), depth + 1))
                elif name in _NESTED:
                    stack.append((value, depth))


def from_openapi(schema: Json, camel_keys: bool) -> Json:
    """Gemini's own dialect. Its clients put upper-case types into the JSON Schema fields too."""

    def change(node: Json) -> Json:
        node = {_OPENAPI_NAMES.get(name, name): value for name, value in node.items()} if camel_keys else dict(node)
        if type(kind := node.get("type")) is str:
            node["type"] = [kind.lower(), "null"] if node.get("nullable") else kind.lower()
            if kind == "TYPE_UNSPECIFIED":
                del node["type"]
        if node.pop("nullable", False):
            for name, null in (("enum", None), ("anyOf", {"type": "null"})):
                if type(node.get(name)) is list:
                    node[name] = [*node[name], null]
        return _without_openapi_habits(node) if camel_keys else node

    converted: Json = rewritten(schema, change)
    return converted


def _without_openapi_habits(node: Json) -> Json:
    for name in _COUNTS:
        with suppress(KeyError, TypeError, ValueError):
            node[name] = int(node[name])
    with suppress(KeyError, TypeError, ValueError):
        if node["type"] == "integer":
            node["enum"] = [int(value) for value in node["enum"]]
    with suppress(KeyError, TypeError):
        node["properties"] = {name: node["properties"][name] for name in node["propertyOrdering"]} | node["properties"]
    if type(node.get("$ref")) is str:
        node["$ref"] = node["$ref"].replace("#/defs/", "#/$defs/")
    return without(node, "propertyOrdering", "example", *(["format"] if node.get("format") == "enum" else []))


def as_parameters(schema: Json | None) -> tuple[Json, bool]:
    """A plain object at the root, and whether that says less than the schema did."""
    if not schema:
        return {"type": "object", "properties": {}}, False
    if "$ref" in schema:
        schema = without(schema, "$ref") | _resolved(schema, schema)
    if schema.keys().isdisjoint(_UNIONS):
        return (
            schema if "type" in schema and "properties" in schema else {"type": "object", "properties": {}} | schema
        ), False
    unions = [name for name in _UNIONS if name in schema]
    options: dict[str, list[Any]] = {}
    required = dict.fromkeys(_required(schema))
    for name in unions:
        listed = [_resolved(item, schema) for item in schema[name]] if type(schema[name]) is list else []
        branches = {id(branch): branch for branch in listed}.values()  # many may name one large definition
        for branch in branches:
            for key, child in _properties(branch).items():
                options.setdefault(key, []).append(child)
        counts = Counter(key for branch in branches for key in dict.fromkeys(_required(branch)))
        required |= {key: None for key, count in counts.items() if name == "allOf" or count == len(branches)}
    merged = {key: _either(children) for key, children in options.items()} | _properties(schema)
    return without(schema, *unions) | {"type": "object", "properties": merged, "required": list(required)}, True


def _either(children: list[Any]) -> Any:
    distinct = list({encode(child): child for child in children}.values())
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _resolved(node: Any, root: Json) -> Json:
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        _, group, name = node["$ref"].split("/")
        node = root[group][name]
    return node if type(node) is dict else {}


def _properties(node: Json) -> Json:
    return node["properties"] if type(node.get("properties")) is dict else {}


def _required(node: Json) -> list[str]:
    return [name for name in node["required"] if type(name) is str] if type(node.get("required")) is list else []


def strict_for_openai(schema: Json) -> Json | None:
    """None where OpenAI's strict mode cannot take the schema."""
    properties = values = 0
    for node, depth in nodes(schema):
        properties += len(_properties(node))
        values += len(node["enum"]) if type(node.get("enum")) is list else 0
        optional = _properties(node).keys() - _required(node)
        if optional or depth > 10 or "allOf" in node or "uniqueItems" in node or not _can_be_strict(node):
            return None
    fits = schema.get("type") == "object" and "anyOf" not in schema and properties <= 5000 and values <= 1000
    return rewritten(schema, _closed) if fits else None


def strict_for_anthropic(schema: Json) -> Json | None:
    """Without its bounds, which Anthropic refuses. None where its strict mode cannot take the schema."""

    def change(node: Json) -> Json:
        return _closed({k: v for k, v in node.items() if k not in _BOUNDS or (k == "minItems" and v in (0, 1))})

    fits = all(_can_be_strict(node) for node, _ in nodes(schema)) and not _is_recursive(schema)
    return rewritten(schema, change) if fits else None


def has_bounds(schema: Json) -> bool:
    return any(name in node for node, _ in nodes(schema) for name in _BOUNDS)


def optional_and_union_counts(schema: Json) -> tuple[int, int]:
    found = [node for node, _ in nodes(schema)]
    optional = sum(len(_properties(node).keys() - _required(node)) for node in found)
    return optional, sum("anyOf" in node or type(node.get("type")) is list for node in found)


def _is_object(node: Json) -> bool:
    kind = node.get("type")
    return "properties" in node or kind == "object" or (type(kind) is list and "object" in kind)


def _can_be_strict(node: Json) -> bool:
    # Closing an object only narrows it, unless free keys are what it is for.
    closable = not _is_object(node) or node.get("additionalProperties", "properties" not in node) is False
    typed = any(name in node for name in ("type", "$ref", "anyOf", "allOf", "enum", "const"))
    return closable and typed and _NEVER_STRICT.isdisjoint(node)


def _closed(node: Json) -> Json:
    return node | {"additionalProperties": False} if _is_object(node) else node


def _is_recursive(schema: Json) -> bool:
    named = {"#": without(schema, "$defs", "definitions")}
    for group in ("$defs", "definitions"):
        if type(schema.get(group)) is dict:
            named |= {f"#/{group}/{name}": child for name, child in schema[group].items()}
    uses = {name: [str(node["$ref"]) for node, _ in nodes(child) if "$ref" in node] for name, child in named.items()}
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return True
    return False
