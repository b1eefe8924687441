from typing import Any

from protocols.failure import invalid
from protocols.fields import DROPPED, Fields, Unread, kind_of, note_held_ids
from protocols.request import Request, Tool
from protocols.wire import Json

_COMMON: dict[str, Any] = {
    "type": str,
    "name": str,
    "description": str,
    "defer_loading": bool,
    "allowed_callers": Unread(harmless=(["direct"],)),
    "async": Unread(harmless=(False,)),
}
FUNCTION = Fields("name", parameters=dict, strict=bool, output_schema=DROPPED, **_COMMON)
CUSTOM = Fields("name", format=dict, **_COMMON)
NAMESPACE = Fields("name", "tools", type=str, name=str, description=str, tools=list)
SEARCH = Fields(type=str, execution=str, description=str, parameters=dict)


def read_tools(sources: Any, path: str, request: Request, space: Json | None = None) -> list[Tool]:
    """Adds the tools to the request, each namespace opened up, and returns them."""
    if type(sources) is not list:
        raise invalid(path, "must be an array")
    first = len(request.tools)
    for i, source in enumerate(sources):
        at = f"{path}[{i}]"
        if kind_of(source, at) == "namespace" and space is None:
            read_tools(NAMESPACE.read(source, at, request)["tools"], f"{at}.tools", request, source)
            continue
        tool = _tool(source, at, request)
        if space:
            tool.namespace = space["name"]
            # The namespace's description is said once, on its first tool.
            if i == 0 and space.get("description"):
                tool.description = f"{space['description']}\n\n{tool.description or ''}".rstrip()
        request.tools.append(tool)
    return request.tools[first:]


def _tool(source: Json, path: str, request: Request) -> Tool:
    kind = source["type"]
    if kind == "tool_search" and source.get("execution") == "client":
        SEARCH.read(source, path, request)
        return Tool(kind, path, source.get("description"), source.get("parameters"), kind="search", source=source)
    if kind not in ("function", "custom"):
        note_held_ids(source, path, request)
        if source.get("model"):
            request.guarded.append("tools.model")
        return Tool(kind, path, kind="hosted", source=source)
    (FUNCTION if kind == "function" else CUSTOM).read(source, path, request)
    tool = Tool(
        source["name"], path, source.get("description"), deferred=bool(source.get("defer_loading")), source=source
    )
    if kind == "custom":
        format = source.get("format") or {}
        tool.kind, tool.grammar = "freeform", format if format.get("type") == "grammar" else None
    else:
        tool.schema, tool.strict = source.get("parameters"), bool(source.get("strict"))
        if source.get("strict") is None:
            request.losses.add(f"{path}.strict", "approximated", "a tool that omits strict is sent as loose")
    return tool
