from typing import Any

from protocols import openai
from protocols.failure import invalid
from protocols.fields import (
    ANYTHING,
    BREAKING,
    DROPPED,
    HELD,
    NUMBER,
    ROUTING,
    Fields,
    Unread,
    at_least,
    kind_of,
    note_held_ids,
    one_of,
    opaque,
    strings,
)
from protocols.parts import Call, Media, Opaque, Part, Reasoning, Result, Text
from protocols.request import Choice, Message, Request, Role, Settings, Tool
from protocols.wire import Json

BODY = Fields(
    "model",
    "messages",
    model=str,
    messages=list,
    stream=bool,
    stream_options=dict,
    tools=list,
    tool_choice=(str, dict),
    parallel_tool_calls=bool,
    response_format=dict,
    reasoning_effort=str,
    max_tokens=int,
    max_completion_tokens=int,
    temperature=NUMBER,
    top_p=NUMBER,
    frequency_penalty=NUMBER,
    presence_penalty=NUMBER,
    seed=int,
    stop=(str, list),
    verbosity=str,
    user=str,
    safety_identifier=str,
    prompt_cache_key=str,
    n=int,
    logprobs=Unread(severity="breaking", harmless=(False,)),
    top_logprobs=Unread(severity="breaking", harmless=(0,)),
    modalities=Unread(severity="breaking", harmless=(["text"],)),
    audio=BREAKING,
    functions=BREAKING,
    function_call=BREAKING,
    moderation=BREAKING,
    web_search_options=BREAKING,
    store=Unread(harmless=(False,), guarded=True),
    service_tier=openai.SERVICE_TIER,
    logit_bias=Unread(harmless=({},)),
    metadata=DROPPED,
    prediction=DROPPED,
    prompt_cache_options=DROPPED,
    prompt_cache_retention=DROPPED,
    **ROUTING,
)
STREAM_OPTIONS = Fields(include_usage=bool, include_obfuscation=Unread(harmless=(False,)))
MESSAGE = Fields(
    "role",
    role=str,
    content=(str, list),
    tool_calls=list,
    tool_call_id=str,
    refusal=str,
    reasoning_content=str,
    reasoning=str,
    reasoning_details=list,
    cache_control=dict,
    annotations=ANYTHING,
    name=DROPPED,
    audio=HELD,
    function_call=BREAKING,
)
_MARKS = {"type": str, "cache_control": dict, "prompt_cache_breakpoint": dict}
TEXT = Fields("text", text=str, **_MARKS)
REFUSAL = Fields("refusal", refusal=str, **_MARKS)
MEDIA = {kind: Fields(kind, **{kind: dict}, **_MARKS) for kind in ("image_url", "input_audio", "file")}
IMAGE = Fields("url", url=str, detail=str)
AUDIO = Fields("data", "format", data=str, format=str)
FILE = Fields(file_data=str, filename=str, file_id=HELD)
CALL = Fields("id", id=str, type=str, function=dict, custom=dict, index=int, cache_control=dict)
FUNCTION_CALL = Fields("name", name=str, arguments=str, parsed_arguments=ANYTHING)
CUSTOM_CALL = Fields("name", name=str, input=str)
TOOL = Fields(type=str, function=dict, custom=dict, cache_control=dict)
FUNCTION = Fields("name", name=str, description=str, parameters=dict, strict=bool)
CUSTOM = Fields("name", name=str, description=str, format=dict)
ALLOWED = Fields("mode", "tools", mode=str, tools=list)
ROLES: dict[str, Role] = {
    "system": "instruction",
    "developer": "instruction",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "user",
}
REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")


def read_request(body: Json, counting: bool = False) -> Request:
    request = Request(body)
    BODY.read(body, "", request)
    STREAM_OPTIONS.read(body.get("stream_options") or {}, "stream_options", request)
    request.model, request.stream = body["model"], bool(body.get("stream"))
    request.tools = [_tool(tool, f"tools[{i}]", request) for i, tool in enumerate(body.get("tools") or ())]
    request.messages = [_message(item, f"messages[{i}]", request) for i, item in enumerate(body["messages"])]
    request.settings = _settings(body, request)
    request.candidates = at_least(1, body.get("n"), "n") or 1
    openai.guard_tier(body, request)
    if type(audio := body.get("audio")) is dict and type(audio.get("voice")) is dict:
        request.held.append("audio.voice")  # a custom voice
    return request


def _settings(body: Json, request: Request) -> Settings:
    limit = "max_tokens" if body.get("max_completion_tokens") is None else "max_completion_tokens"
    stop, output = body.get("stop"), None
    if format := body.get("response_format"):
        kind, path = kind_of(format, "response_format"), "response_format"
        output = openai.read_output(kind, format.get("json_schema"), path, f"{path}.json_schema", request)
    return Settings(
        max_tokens=at_least(1, body.get(limit), limit),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        seed=body.get("seed"),
        frequency_penalty=body.get("frequency_penalty") or None,
        presence_penalty=body.get("presence_penalty") or None,
        stop=strings([stop] if type(stop) is str else stop, "stop") if stop else None,
        thinking=openai.read_thinking(body.get("reasoning_effort"), "reasoning_effort"),
        output=output,
        verbosity=body.get("verbosity"),
        choice=_choice(body.get("tool_choice"), request),
        parallel=body.get("parallel_tool_calls"),
        user=openai.read_user(body, request),
        cache_key=body.get("prompt_cache_key"),
    )


def _choice(choice: Any, request: Request) -> Choice | None:
    if type(choice) is not dict:
        return None if choice is None else one_of(choice, openai.CHOICES, "tool_choice")
    if choice.get("type") != "allowed_tools":
        return Choice("required", (_chosen_name(choice, "tool_choice"),))
    path = "tool_choice.allowed_tools"
    allowed = ALLOWED.read(choice.get("allowed_tools"), path, request)
    names = tuple(_chosen_name(tool, f"{path}.tools[{i}]") for i, tool in enumerate(allowed["tools"]))
    return Choice(one_of(allowed["mode"], openai.CHOICES, f"{path}.mode").mode if names else "none", names)


def _chosen_name(choice: Any, path: str) -> str:
    kind = kind_of(choice, path)
    match choice.get(kind):
        case {"name": str(name)}:
            return name
    raise invalid(f"{path}.{kind}.name", "must be a string")


def _tool(source: Any, path: str, request: Request) -> Tool:
    kind = kind_of(source, path, "function")
    if kind not in ("function", "custom"):
        note_held_ids(source, path, request)
        return Tool(kind, path, kind="hosted", source=source)
    TOOL.read(source, path, request)
    inner = (FUNCTION if kind == "function" else CUSTOM).read(source.get(kind), f"{path}.{kind}", request)
    tool = Tool(inner["name"], path, inner.get("description"), source=source)
    if kind == "function":
        tool.schema, tool.strict = inner.get("parameters"), bool(inner.get("strict"))
    else:
        grammar = (inner.get("format") or {}).get("grammar")
        tool.kind, tool.grammar = "freeform", grammar if type(grammar) is dict else None
    request.mark(tool, source.get("cache_control"))
    return tool


def _message(source: Any, path: str, request: Request) -> Message:
    MESSAGE.read(source, path, request)
    role, content = ROLES.get(source["role"]) or one_of(source["role"], ROLES, f"{path}.role"), source.get("content")
    if source["role"] == "function":
        return Message(role, [opaque(source, "function", f"{path}.role", request)], source)
    if content is None and role != "assistant":
        raise invalid(f"{path}.content", "is required")
    parts: list[Part] = []
    if type(content) is str:
        parts = [Text(content)]
    elif content:
        parts = [_part(part, f"{path}.content[{i}]", request) for i, part in enumerate(content)]
    if role == "tool":
        if not source.get("tool_call_id"):
            raise invalid(f"{path}.tool_call_id", "is required")
        parts = [Result(Call(source["tool_call_id"], ""), parts, False, source)]
    elif role == "assistant":
        parts = _assistant_parts(source, parts, path, request)
    if "cache_control" in source and parts and isinstance(parts[-1], Text | Media | Call | Result):
        request.mark(parts[-1], source["cache_control"])
    return Message(role, parts, source)


def _assistant_parts(source: Json, parts: list[Part], path: str, request: Request) -> list[Part]:
    if not source.keys().isdisjoint(REASONING_FIELDS) and (
        state := {name: source[name] for name in REASONING_FIELDS if source.get(name)}
    ):
        parts.insert(0, Reasoning(state.get("reasoning_content") or state.get("reasoning", ""), state=state))
    if source.get("refusal"):
        parts.append(Text(source["refusal"], refusal=True))
    for i, call in enumerate(source.get("tool_calls") or ()):
        parts.append(_call(call, f"{path}.tool_calls[{i}]", request))
    return parts


def _call(source: Any, path: str, request: Request) -> Call:
    if CALL.read(source, path, request).get("type") == "custom":
        custom = CUSTOM_CALL.read(source.get("custom"), f"{path}.custom", request)
        call = Call(source["id"], custom["name"], custom.get("input") or "", "freeform", source=source)
    else:
        function = FUNCTION_CALL.read(source.get("function"), f"{path}.function", request)
        call = Call(source["id"], function["name"], function.get("arguments") or "{}", source=source)
    if "cache_control" in source:
        request.mark(call, source["cache_control"])
    return call


def _part(source: Any, path: str, request: Request) -> Part:
    kind = kind_of(source, path)
    part: Text | Media | Opaque
    if kind == "text":
        part = Text(TEXT.read(source, path, request)["text"], source)
    elif kind == "refusal":
        part = Text(REFUSAL.read(source, path, request)["refusal"], source, refusal=True)
    elif kind in MEDIA:
        part = _media(kind, MEDIA[kind].read(source, path, request), f"{path}.{kind}", request)
    else:
        return opaque(source, kind, path, request)
    if not isinstance(part, Opaque):
        request.mark(part, source.get("cache_control") or source.get("prompt_cache_breakpoint"))
    return part


def _media(kind: str, source: Json, path: str, request: Request) -> Media | Opaque:
    if kind == "image_url":
        image = IMAGE.read(source[kind], path, request)
        media = Media.from_url(path, image["url"], "image/*", source)
        media.detail = image.get("detail")
        return media
    if kind == "input_audio":
        audio = AUDIO.read(source[kind], path, request)
        return Media(path, f"audio/{audio['format']}", audio["data"], source=source)
    file = FILE.read(source[kind], path, request)
    if not file.get("file_data") and not file.get("file_id"):
        raise invalid(f"{path}.file_data", "is required")
    return (
        openai.read_file(file["file_data"], file.get("filename"), path, source)
        if file.get("file_data")
        else Opaque(source)
    )
