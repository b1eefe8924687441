from collections.abc import Callable
from typing import Any

from protocols.failure import invalid
from protocols.fields import ANYTHING, DROPPED, Fields, Unread, kind_of, note_held_ids, opaque
from protocols.parts import Call, Media, Part, Reasoning, Result, Text, ToolMention
from protocols.request import Request, Tool
from protocols.wire import Json, as_text

_BLOCK: dict[str, Any] = {"type": str, "cache_control": dict}
TEXT = Fields("text", text=str, citations=DROPPED, parsed_output=ANYTHING, **_BLOCK)
IMAGE = Fields("source", source=dict, transformations=DROPPED, **_BLOCK)
_NO_CITATIONS = Unread(harmless=({"enabled": False},))
DOCUMENT = Fields("source", source=dict, title=str, context=DROPPED, citations=_NO_CITATIONS, **_BLOCK)
SEARCH_RESULT = Fields("content", content=list, source=str, title=str, citations=_NO_CITATIONS, **_BLOCK)
SOURCES = {
    "base64": Fields("data", "media_type", type=str, data=str, media_type=str),
    "text": Fields("data", type=str, data=str, media_type=str),
    "url": Fields("url", type=str, url=str),
    "content": Fields("content", type=str, content=(str, list)),
}
THINKING = Fields(thinking=str, signature=str, **_BLOCK)
REDACTED = Fields("data", data=str, **_BLOCK)
_DIRECT = Unread(harmless=({"type": "direct"},))
TOOL_USE = Fields("id", "name", "input", id=str, name=str, input=dict, caller=_DIRECT, toolset_name=DROPPED, **_BLOCK)
TOOL_RESULT = Fields(
    "tool_use_id", tool_use_id=str, content=(str, list), is_error=bool, status=str, toolset_name=DROPPED, **_BLOCK
)
REFERENCE = Fields("tool_name", tool_name=str, **_BLOCK)
TOOL_CHANGE = Fields("tool", tool=dict, **_BLOCK)
TOOL = Fields(
    "name",
    "input_schema",
    name=str,
    description=str,
    input_schema=dict,
    strict=bool,
    defer_loading=bool,
    eager_input_streaming=bool,
    allowed_callers=Unread(harmless=(["direct"],)),
    input_examples=DROPPED,
    **_BLOCK,
)


def read_tool(source: Any, path: str, request: Request) -> Tool:
    kind = kind_of(source, path, "custom")
    if kind != "custom":
        note_held_ids(source, path, request)
        if source.get("model"):
            request.guarded.append("tools.model")
        return Tool(str(source.get("name") or kind), path, kind="hosted", source=source)
    TOOL.read(source, path, request)
    tool = Tool(source["name"], path, source.get("description"), source["input_schema"], bool(source.get("strict")))
    tool.deferred, tool.source = bool(source.get("defer_loading")), source
    request.mark(tool, source.get("cache_control"))
    return tool


def read_content(content: str | list[Any], path: str, request: Request) -> list[Part]:
    if isinstance(content, str):
        return [Text(content)]
    return [_block(block, f"{path}[{i}]", request) for i, block in enumerate(content)]


def _block(source: Any, path: str, request: Request) -> Part:
    kind = kind_of(source, path)
    if kind not in READERS:
        # The answer that followed the provider's own tool work carries what it found.
        hosted = kind.endswith(("_tool_use", "_tool_result"))
        return opaque(source, kind, path, request, "minor" if hosted else "breaking")
    part = READERS[kind](source, path, request)
    if "cache_control" in source and isinstance(part, Text | Media | Call | Result):
        request.mark(part, source["cache_control"])
    return part


def _text(source: Json, path: str, request: Request) -> Part:
    return Text(TEXT.read(source, path, request)["text"], source)


def _media(source: Json, path: str, request: Request) -> Part:
    is_image, at = source["type"] == "image", f"{path}.source"
    inner = (IMAGE if is_image else DOCUMENT).read(source, path, request)["source"]
    kind = kind_of(inner, at)
    if kind not in SOURCES:
        return opaque(source, kind, at, request)
    SOURCES[kind].read(inner, at, request)
    if kind == "text":
        return _as_text(source, [Text(inner["data"])], path, request)
    if kind == "content":
        return _as_text(source, read_content(inner["content"], f"{at}.content", request), path, request)
    mime = inner.get("media_type") or ("image/*" if is_image else "application/pdf")
    return Media(path, mime, inner.get("data"), inner.get("url"), source.get("title"), source=source)


def _search_result(source: Json, path: str, request: Request) -> Part:
    content = read_content(SEARCH_RESULT.read(source, path, request)["content"], f"{path}.content", request)
    return _as_text(source, [Text(source.get("source") or ""), *content], path, request)


def _as_text(source: Json, parts: list[Part], path: str, request: Request) -> Part:
    if any(type(part) is not Text for part in parts):
        return opaque(source, "a document with images", path, request)
    request.losses.add(path, "approximated", "the document is sent as plain text")
    lines = [source.get("title"), *(part.text for part in parts if type(part) is Text)]
    return Text("\n".join(filter(None, lines)), source)


def _thinking(source: Json, path: str, request: Request) -> Part:
    text, signature = THINKING.read(source, path, request).get("thinking") or "", source.get("signature") or ""
    return Reasoning(text, signature or None, {"type": "thinking", "thinking": text, "signature": signature}, source)


def _redacted(source: Json, path: str, request: Request) -> Part:
    data = REDACTED.read(source, path, request)["data"]
    return Reasoning("", data, {"type": "redacted_thinking", "data": data}, source)


def _tool_use(source: Json, path: str, request: Request) -> Part:
    return Call(TOOL_USE.read(source, path, request)["id"], source["name"], as_text(source["input"]), source=source)


def _tool_result(source: Json, path: str, request: Request) -> Part:
    parts = read_content(TOOL_RESULT.read(source, path, request).get("content") or [], f"{path}.content", request)
    if any(isinstance(part, Call | Result | Reasoning) for part in parts):
        raise invalid(f"{path}.content", "cannot hold calls, results or thinking")
    if source.get("status") == "running":
        request.losses.add(f"{path}.status", "dropped", "the provider's protocol takes every result as final")
    failed = bool(source.get("is_error")) or source.get("status") == "failed"
    return Result(Call(source["tool_use_id"], ""), parts, failed, source)


def _reference(source: Json, path: str, request: Request) -> Part:
    return ToolMention(REFERENCE.read(source, path, request)["tool_name"], source=source)


def _tool_change(source: Json, path: str, request: Request) -> Part:
    tool = TOOL_CHANGE.read(source, path, request)["tool"]
    if "definition" in tool:
        request.tools.append(read_tool(tool["definition"], f"{path}.tool.definition", request))
        return ToolMention(request.tools[-1].name, source=source)
    if type(tool.get("name")) is not str:
        return opaque(source, source["type"], path, request, "minor")
    return ToolMention(tool["name"], source=source, removed=source["type"] == "tool_removal")


READERS: dict[str, Callable[[Json, str, Request], Part]] = {
    "text": _text,
    "image": _media,
    "document": _media,
    "search_result": _search_result,
    "thinking": _thinking,
    "redacted_thinking": _redacted,
    "tool_use": _tool_use,
    "tool_result": _tool_result,
    "tool_reference": _reference,
    "tool_addition": _tool_change,
    "tool_removal": _tool_change,
}
