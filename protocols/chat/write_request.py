from functools import partial

from protocols import openai
from protocols.chat.quirks import respell
from protocols.chat.read_request import REASONING_FIELDS
from protocols.parts import Call, Media, Opaque, Part, Reasoning, Result, Text, text_of
from protocols.patching import put_tools, settings_of
from protocols.request import Choice, Message, Request, Settings, Target, Tool
from protocols.wire import Json, present, without

AUDIO_FORMATS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}


def carries(media: Media) -> bool:
    return media.kind == "image" or (not media.url and (media.mime in AUDIO_FORMATS or media.mime == "application/pdf"))


def write_request(request: Request, target: Target) -> Json:
    limit = target.capabilities.max_tokens_field
    if target.native and request.body.get("max_completion_tokens") is not None:
        limit = "max_completion_tokens"
    body = settings_of(request, target, partial(_settings, limit=limit))
    if target.native and limit != "max_tokens" and body.pop("max_tokens", None):
        body[limit] = request.settings.max_tokens
    body["model"] = target.model
    put_tools(body, request, target, _tool)
    messages = [{"role": "system", "content": _content([*request.system], False)}] if request.system else []
    for message in request.messages:
        if target.native and message.source and not message.changed:
            messages.append(message.source)
        else:
            messages += _messages(message, target.native)
    body["messages"] = messages
    if request.stream:
        body["stream"] = True
        body["stream_options"] = (body.get("stream_options") or {}) | {"include_usage": True}
    respell(body, request.settings, target.capabilities)
    return body


def _settings(settings: Settings, limit: str) -> Json:
    output = settings.output
    format = output and (
        {"type": "json_object"}
        if output.schema is None
        else {"type": "json_schema", "json_schema": openai.write_schema(output)}
    )
    return present(
        **{limit: settings.max_tokens},
        temperature=settings.temperature,
        top_p=settings.top_p,
        seed=settings.seed,
        frequency_penalty=settings.frequency_penalty,
        presence_penalty=settings.presence_penalty,
        stop=settings.stop,
        reasoning_effort=openai.write_effort(settings.thinking),
        response_format=format,
        verbosity=settings.verbosity,
        tool_choice=settings.choice and _choice(settings.choice),
        parallel_tool_calls=settings.parallel,
        user=settings.user,
        prompt_cache_key=settings.cache_key,
    )


def _choice(choice: Choice) -> Json | str:
    return {"type": "function", "function": {"name": choice.names[0]}} if choice.names else choice.mode


def _tool(tool: Tool) -> Json:
    function = present(name=tool.name, description=tool.description, parameters=tool.schema, strict=tool.strict or None)
    return {"type": "function", "function": function}


def _messages(message: Message, native: bool) -> list[Json]:
    if message.role == "tool":
        return [_result(part, native) for part in message.parts if type(part) is Result]
    kept = without(message.source, "tool_calls", "refusal", *REASONING_FIELDS) if native else {}
    if message.role != "assistant":
        role = "user" if message.role == "user" else kept.get("role", "system")
        return [kept | {"role": role, "content": _content(message.parts, native)}]
    written: Json = kept | {"role": "assistant", "content": _content(message.parts, native) or None}
    for part in message.parts:
        if type(part) is Call:
            written.setdefault("tool_calls", []).append(_call(part, native))
        elif type(part) is Reasoning and part.state:
            for name, value in part.state.items():
                written[name] = written[name] + value if name in written else value
    if written["content"] is None and "tool_calls" not in written:
        written["content"] = ""
    return [written]


def _call(call: Call, native: bool) -> Json:
    kind, field = ("custom", "input") if call.kind == "freeform" else ("function", "arguments")
    written = {"id": call.id, "type": kind, kind: {"name": call.name, field: call.arguments}}
    return without(call.source, "custom") | written if native else written


def _result(result: Result, native: bool) -> Json:
    if native and result.source:
        return result.source | {"tool_call_id": result.call.id}
    return {"role": "tool", "tool_call_id": result.call.id, "content": text_of(result.parts)}


def _content(parts: list[Part], native: bool) -> str | list[Json]:
    content = [part for part in parts if isinstance(part, (Text, Media, Opaque))]
    # A string is the one form that every compatible server takes.
    if all(type(part) is Text and not part.cache and not (native and part.source) for part in content):
        return "\n\n".join([part.text for part in content if type(part) is Text])
    return [part.source if native and part.source else _part(part) for part in content]


def _part(part: Text | Media | Opaque) -> Json:
    assert not isinstance(part, Opaque)
    written: Json
    if isinstance(part, Text):
        written = {"type": "text", "text": part.text}
    elif part.kind == "image":
        written = {"type": "image_url", "image_url": present(url=part.as_url(), detail=part.detail)}
    elif part.kind == "audio":
        written = {"type": "input_audio", "input_audio": {"data": part.data, "format": AUDIO_FORMATS[part.mime]}}
    else:
        written = {"type": "file", "file": openai.write_file(part)}
    return openai.marked(written, part.cache)
