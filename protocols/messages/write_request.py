from msgspec import Raw

from protocols.parts import Call, Media, Part, Reasoning, Result, Text
from protocols.patching import put_tools, settings_of
from protocols.request import Message, Request, Settings, Target, Thinking, Tool
from protocols.wire import Json, present, without

IMAGES = ("image/jpeg", "image/png", "image/gif", "image/webp", "image/*")
ROLES = {"user": "user", "tool": "user", "assistant": "assistant", "instruction": "system"}
MARKABLE = (Text, Media, Call, Result)
NOT_COUNTED = ("max_tokens", "stream", "temperature", "top_p", "top_k", "stop_sequences", "metadata")


def carries(media: Media) -> bool:
    return media.mime in IMAGES or media.mime == "application/pdf"


def count_request(body: Json, model: str) -> Json:
    return without(body, *NOT_COUNTED)


def write_request(request: Request, target: Target) -> Json:
    body = settings_of(request, target, _settings)
    body["model"] = target.model
    put_tools(body, request, target, _tool)
    if not target.native and (system := _blocks([*request.system], False)):
        body["system"] = system
    if target.native and "thinking" not in body:
        body |= _without_thinking_edits(body)
    body["messages"] = _messages(request.messages, target.native)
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


def _tool(tool: Tool) -> Json:
    strict = tool.strict or None
    return present(
        name=tool.name, description=tool.description, input_schema=tool.schema, strict=strict, cache_control=tool.cache
    )


def _messages(turns: list[Message], native: bool) -> list[Json]:
    """Neighbours of one role are joined, so that results and the text after them are one turn."""
    messages: list[Json] = []
    last_role, last_blocks = "", list[Json]()
    for turn in turns:
        if native and turn.source and not turn.changed:
            messages.append(turn.source)
            last_role = ""
        elif blocks := _blocks(turn.parts, native):
            role = ROLES[turn.role]
            if role == last_role != "system":
                last_blocks += blocks
                continue
            last_role, last_blocks = role, blocks
            written = {"role": role, "content": blocks}
            messages.append(
                turn.source | written if native and turn.source and turn.source["role"] == role else written
            )
    return messages


def _blocks(parts: list[Part], native: bool) -> list[Json]:
    blocks = []
    for part in parts:
        if type(part) is Text and (not part.text or part.text.isspace()):
            continue
        if type(part) is Reasoning:
            same_kind = native and part.source and part.state and part.source.get("type") == part.state["type"]
            blocks.append((part.source or {} if same_kind else {}) | (part.state or {}))
        elif native and part.source:
            blocks.append(_patched(part, part.source))
        elif isinstance(part, MARKABLE):
            blocks.append(_block(part, native))
            if part.cache:
                blocks[-1]["cache_control"] = part.cache
    return blocks


def _result_content(parts: list[Part], native: bool) -> str | list[Json]:
    if len(parts) == 1 and type(only := parts[0]) is Text and not native:
        return "" if only.text.isspace() else only.text
    return _blocks(parts, native)


def _patched(part: Part, source: Json) -> Json:
    if type(part) is Call:
        return source | {"id": part.id}
    return source | {"tool_use_id": part.call.id} if type(part) is Result else source


def _block(part: Text | Media | Call | Result, native: bool) -> Json:
    if type(part) is Text:
        return {"type": "text", "text": part.text}
    if type(part) is Call:
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": Raw(part.arguments)}
    if type(part) is Result:
        block: Json = {"type": "tool_result", "tool_use_id": part.call.id}
        if content := _result_content(part.parts, native):
            block["content"] = content
        return block | {"is_error": True} if part.failed else block
    assert type(part) is Media
    inline = {"type": "base64", "media_type": part.mime, "data": part.data}
    source = {"type": "url", "url": part.url} if part.url else inline
    title = part.name if part.kind == "file" else None
    return present(type="image" if part.kind == "image" else "document", source=source, title=title)
