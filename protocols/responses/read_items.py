from collections.abc import Callable
from typing import Any

from protocols import openai
from protocols.failure import invalid
from protocols.fields import ANYTHING, BREAKING, DROPPED, HELD, Fields, kind_of, note_held_ids, one_of, opaque
from protocols.parts import Call, Media, Opaque, Part, Reasoning, Result, Text, ToolMention
from protocols.request import Message, Request, Role
from protocols.responses.read_tools import read_tools
from protocols.wire import Json, as_text, present, without

# These describe an item of an earlier reply and ask for nothing.
_ITEM: dict[str, Any] = {"type": str, "id": str, "status": str, "created_by": str}
_CALL: dict[str, Any] = _ITEM | {"call_id": str, "name": str, "namespace": str, "caller": DROPPED, "async": DROPPED}
MESSAGE = Fields("role", "content", role=str, content=(str, list), phase=DROPPED, **_ITEM)
REASONING = Fields(summary=list, content=list, encrypted_content=str, **_ITEM)
COMPACTION = Fields("encrypted_content", encrypted_content=str, **_ITEM)
FUNCTION_CALL = Fields("call_id", "name", arguments=str, parsed_arguments=ANYTHING, **_CALL)
CUSTOM_CALL = Fields("call_id", "name", input=str, **_CALL)
SEARCH_CALL = Fields("call_id", call_id=str, execution=str, arguments=ANYTHING, **_ITEM)
OUTPUT = Fields("call_id", "output", output=(str, list), **_CALL)
SEARCH_OUTPUT = Fields("call_id", "tools", call_id=str, execution=str, tools=list, **_ITEM)
MORE_TOOLS = Fields("tools", role=str, tools=list, **_ITEM)
UPDATE = Fields(reasoning=dict, text=dict, tools=BREAKING, **_ITEM)
_PART: dict[str, Any] = {"type": str, "prompt_cache_breakpoint": dict}
TEXT = Fields("text", text=str, annotations=ANYTHING, logprobs=ANYTHING, parsed=ANYTHING, **_PART)
REFUSAL = Fields("refusal", refusal=str, **_PART)
IMAGE = Fields(image_url=str, detail=str, file_id=HELD, **_PART)
FILE = Fields(file_data=str, file_url=str, filename=str, detail=DROPPED, file_id=HELD, **_PART)
AUDIO = Fields(audio_url=str, format=str, file_id=HELD, **_PART)
ROLES: dict[str, Role] = {"system": "instruction", "developer": "instruction", "user": "user", "assistant": "assistant"}
# Traces of work that the provider did itself. The answer that followed them carries what they found.
HOSTED_ITEMS = ("web_search", "file_search", "code_interpreter", "mcp_list", "mcp_call", "tool_search", "clock")


def read_item(source: Any, path: str, request: Request) -> Message:
    kind = kind_of(source, path, "message" if type(source) is dict and source.keys() != {"id"} else "item_reference")
    if kind == "item_reference":
        raise invalid(f"{path}.id", "must be the ID of a stored item")
    if kind in READERS and not (kind.startswith("tool_search") and source.get("execution") == "server"):
        return READERS[kind](source, path, request)
    if kind == "image_generation_call" and not source.get("result"):
        request.held.append(f"{path}.id")  # the provider finds the image by it
    if kind.startswith(HOSTED_ITEMS):
        return Message("assistant", [opaque(source, kind, path, request, "minor")], source)
    return Message("assistant" if kind.endswith("_call") else "user", [opaque(source, kind, path, request)], source)


def _message(source: Json, path: str, request: Request) -> Message:
    MESSAGE.read(source, path, request)
    role = ROLES.get(source["role"]) or one_of(source["role"], ROLES, f"{path}.role")
    return Message(role, _content(source, "content", path, request), source)


def _reasoning(source: Json, path: str, request: Request) -> Message:
    REASONING.read(source, path, request)
    state = present(summary=source.get("summary") or [], content=source.get("content") or None)
    token = source.get("encrypted_content") or None
    if not token and not source.get("content"):
        return Message("assistant", [Reasoning(issuer="")], source)  # only its ID, which may be another tenant's
    if not token:
        return Message("assistant", [Reasoning(state=state, source=without(source, "id"))], source, changed=True)
    return Message("assistant", [Reasoning("", token, state | {"encrypted_content": token}, source)], source)


def _compaction(source: Json, path: str, request: Request) -> Message:
    token = COMPACTION.read(source, path, request)["encrypted_content"]
    return Message(
        "assistant", [Reasoning("", token, {"type": "compaction", "encrypted_content": token}, source)], source
    )


def _function_call(source: Json, path: str, request: Request) -> Message:
    FUNCTION_CALL.read(source, path, request)
    arguments = source.get("arguments") or "{}"
    call = Call(source["call_id"], source["name"], arguments, "function", source.get("namespace"), source)
    return Message("assistant", [call], source)


def _custom_call(source: Json, path: str, request: Request) -> Message:
    CUSTOM_CALL.read(source, path, request)
    call = Call(
        source["call_id"], source["name"], source.get("input") or "", "freeform", source.get("namespace"), source
    )
    return Message("assistant", [call], source)


def _search_call(source: Json, path: str, request: Request) -> Message:
    arguments = as_text(SEARCH_CALL.read(source, path, request).get("arguments") or {})
    return Message("assistant", [Call(source["call_id"], "tool_search", arguments, "search", source=source)], source)


def _output(source: Json, path: str, request: Request) -> Message:
    if source.get("call_id") is None and source.get("name") and source["type"] == "function_call_output":
        return Message("user", [opaque(source, "an output with no call", path, request)], source)
    parts = _content(OUTPUT.read(source, path, request), "output", path, request)
    return Message("tool", [Result(Call(source["call_id"], ""), parts, source=source)], source)


def _search_output(source: Json, path: str, request: Request) -> Message:
    found = _mentions(SEARCH_OUTPUT.read(source, path, request), path, request) or [Text("No tool was found.")]
    return Message("tool", [Result(Call(source["call_id"], ""), found, source=source)], source)


def _more_tools(source: Json, path: str, request: Request) -> Message:
    return Message("instruction", _mentions(MORE_TOOLS.read(source, path, request), path, request), source)


def _update(source: Json, path: str, request: Request) -> Message:
    note_held_ids(source.get("tools"), f"{path}.tools", request)
    return Message("instruction", [Opaque(UPDATE.read(source, path, request))], source)


READERS: dict[str, Callable[[Json, str, Request], Message]] = {
    "message": _message,
    "reasoning": _reasoning,
    "compaction": _compaction,
    "function_call": _function_call,
    "custom_tool_call": _custom_call,
    "tool_search_call": _search_call,
    "function_call_output": _output,
    "custom_tool_call_output": _output,
    "tool_search_output": _search_output,
    "additional_tools": _more_tools,
    "configuration_update": _update,
}


def _mentions(source: Json, path: str, request: Request) -> list[Part]:
    return [ToolMention(tool.name, tool.namespace) for tool in read_tools(source["tools"], f"{path}.tools", request)]


def _content(source: Json, name: str, path: str, request: Request) -> list[Part]:
    content = source[name]
    if type(content) is str:
        return [Text(content)]
    return [_part(part, f"{path}.{name}[{i}]", request) for i, part in enumerate(content)]


def _part(source: Any, path: str, request: Request) -> Part:
    kind = kind_of(source, path)
    part: Text | Media | None
    if kind in ("input_text", "output_text"):
        part = Text(TEXT.read(source, path, request)["text"], source)
    elif kind == "refusal":
        part = Text(REFUSAL.read(source, path, request)["refusal"], source, refusal=True)
    elif kind not in ("input_image", "input_file", "input_audio"):
        return opaque(source, kind, path, request)
    elif (part := _media(kind, source, path, request)) is None:
        if not source.get("file_id"):
            raise invalid(path, "needs data, a URL or a file ID")
        return Opaque(source)
    if "prompt_cache_breakpoint" in source:
        request.mark(part, source["prompt_cache_breakpoint"])
    return part


def _media(kind: str, source: Json, path: str, request: Request) -> Media | None:
    if kind == "input_image":
        url, mime = IMAGE.read(source, path, request).get("image_url"), "image/*"
    elif kind == "input_audio":
        url, mime = AUDIO.read(source, path, request).get("audio_url"), f"audio/{source.get('format') or '*'}"
    elif FILE.read(source, path, request).get("file_data"):
        return openai.read_file(source["file_data"], source.get("filename"), path, source)
    else:
        url, mime = source.get("file_url"), "application/pdf"
    if not url:
        return None
    media = Media.from_url(path, url, mime, source)
    media.detail = source.get("detail") if kind == "input_image" else None
    return media
