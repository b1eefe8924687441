from msgspec import Raw

from protocols.parts import Call, Media, Part, Reasoning, Result, Text
from protocols.patching import settings_of
from protocols.request import Message, Request, Settings, Target, Thinking, Tool
from protocols.wire import Json, present, without

IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp", "image/*")
ROLES = {"user": "user", "tool": "user", "assistant": "assistant", "instruction": "system"}
NOT_COUNTED = ("max_tokens", "stream", "temperature", "top_p", "top_k", "stop_sequences", "metadata")


def carries(media: Media) -> bool:
    return media.mime in IMAGES or media.mime == "application/pdf"


def count_request(body: Json, model: str) -> Json:
    return without(body, *NOT_COUNTED)


def write_request(request: Request, target: Target) -> Json:
    body = settings_of(request, target, _settings)
    body["model"] = target.model
    if target.tools_changed:
        body.pop("tools", None)
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
    if not target.native and (system := _blocks([*request.system], False)):
        body["system"] = system
    if target.native and "thinking" not in body:
        body |= _without_thinking_edits(body)
    messages: list[Json] = []
    for message in request.messages:
        if target.native and message.source and not message.changed:
            messages.append(message.source)
        else:
            _append(messages, message, target.native)
    body["messages"] = messages
    if request.stream:
        body["stream"] = True
    return body


def _without_thinking_edits(body: Json) -> Json:
    """Anthropic refuses an edit that clears thinking where there is no thinking."""
    match body.get("context_management"):
        case {"edits": list(edits)}:
            kept = [edit for edit in edits if "clear_thinking" not in str(edit)]
            return {"context_management": body["context_management"] | {"edits": kept}}
    return {}


def _settings(settings: Settings) -> Json:
    format = settings.output and {"type": "json_schema", "schema": settings.output.schema}
    return present(
        max_tokens=settings.max_tokens,
        temperature=settings.temperature,
        top_p=settings.top_p,
        top_k=None if settings.top_k is None else int(settings.top_k),
        stop_sequences=settings.stop,
        thinking=_thinking(settings.thinking),
        output_config=present(effort=settings.thinking.effort, format=format) or None,
        tool_choice=_choice(settings),
        metadata=present(user_id=settings.user) or None,
    )


def _thinking(thinking: Thinking) -> Json | None:
    if thinking.switch != "on":
        return thinking.switch and {"type": "disabled" if thinking.switch == "off" else thinking.switch}
    if thinking.budget:
        return present(
            type="enabled", budget_tokens=thinking.budget, display="omitted" if thinking.show is False else None
        )
    return present(type="adaptive", display={True: "summarized", False: "omitted", None: None}[thinking.show])


def _choice(settings: Settings) -> Json | None:
    choice, serial = settings.choice, True if settings.parallel is False else None
    if choice is None or choice.mode == "auto":
        return present(type="auto", disable_parallel_tool_use=serial) if choice or serial else None
    if choice.mode == "none":
        return {"type": "none"}
    name = choice.names[0] if choice.names else None
    return present(type="tool" if name else "any", name=name, disable_parallel_tool_use=serial)


def _tool(tool: Tool) -> Json | None:
    if tool.kind == "hosted":
        return tool.source
    strict = tool.strict or None
    return present(
        name=tool.name, description=tool.description, input_schema=tool.schema, strict=strict, cache_control=tool.cache
    )


def _append(messages: list[Json], message: Message, native: bool) -> None:
    role, blocks = ROLES[message.role], _blocks(message.parts, native)
    if not blocks:
        return
    kept = message.source if native and message.source and message.source["role"] == role else {}
    if role != "system" and messages and messages[-1]["role"] == role and type(messages[-1]["content"]) is list:
        messages[-1] = kept | messages[-1] | {"content": messages[-1]["content"] + blocks}
    else:
        messages.append(kept | {"role": role, "content": blocks})


def _blocks(parts: list[Part], native: bool) -> list[Json]:
    return [_block(part, native) for part in parts if type(part) is not Text or (part.text and not part.text.isspace())]


def _block(part: Part, native: bool) -> Json:
    kept = part.source if native and part.source else {}
    block: Json
    if isinstance(part, Reasoning):
        same_kind = part.state and kept.get("type") == part.state["type"]
        return (kept if same_kind else {}) | (part.state or {})
    if isinstance(part, Call):
        block = {"type": "tool_use", "id": part.id, "name": part.name, "input": Raw(part.arguments.encode())}
        return kept | {"id": part.id} if kept else _marked(block, part.cache)
    if isinstance(part, Result):
        if kept:
            return kept | {"tool_use_id": part.call.id}
        content, failed = _blocks(part.parts, native) or None, part.failed or None
        block = present(type="tool_result", tool_use_id=part.call.id, content=content, is_error=failed)
    elif kept or not isinstance(part, Text | Media):
        return kept
    elif isinstance(part, Text):
        block = {"type": "text", "text": part.text}
    else:
        source = (
            {"type": "url", "url": part.url}
            if part.url
            else {"type": "base64", "media_type": part.mime, "data": part.data}
        )
        title = part.name if part.kind == "file" else None
        block = present(type="image" if part.kind == "image" else "document", source=source, title=title)
    return _marked(block, part.cache)


def _marked(block: Json, cache: Json | None) -> Json:
    if cache:
        block["cache_control"] = cache
    return block
