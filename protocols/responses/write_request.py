from itertools import groupby

from protocols import openai
from protocols.parts import Call, Media, Opaque, Part, Reasoning, Result, Text, text_of
from protocols.patching import put_tools, settings_of
from protocols.request import Choice, Message, Request, Settings, Target, Tool
from protocols.wire import Json, present, without

COUNTED = ("model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "reasoning", "text")


def carries(media: Media) -> bool:
    return media.kind != "video"


def count_request(body: Json, model: str) -> Json:
    return {name: body[name] for name in COUNTED if name in body}


def write_request(request: Request, target: Target) -> Json:
    body = settings_of(request, target, _settings)
    body["model"] = target.model
    put_tools(body, request, target, _tool)
    if not target.native:
        body |= present(instructions="\n\n".join([text.text for text in request.system]) or None, store=False)
        if target.capabilities.reasoning == "effort" or "reasoning" in body:
            body["include"] = ["reasoning.encrypted_content"]
    items: list[Json] = []
    for message in request.messages:
        if target.native and message.source and not message.changed:
            items.append(message.source)
        else:
            items += _items(message, target)
    if target.native and target.state_dropped:
        # An item that is replayed with its ID needs the reasoning that came before it.
        items = [without(item, "id") if item.get("type", "message") in _NEEDS_NO_ID else item for item in items]
    if not (target.native and type(body.get("input")) is str and len(items) == 1):
        body["input"] = target.screen(items) if target.screen else items
    if request.stream:
        body["stream"] = True
    return body


_NEEDS_NO_ID = ("message", "function_call", "custom_tool_call")


def _settings(settings: Settings) -> Json:
    output, thinking = settings.output, settings.thinking
    format = output and (
        {"type": "json_object"} if output.schema is None else {"type": "json_schema"} | openai.write_schema(output)
    )
    return present(
        max_output_tokens=settings.max_tokens,
        temperature=settings.temperature,
        top_p=settings.top_p,
        reasoning=present(effort=openai.write_effort(thinking), summary="auto" if thinking.show else None) or None,
        text=present(format=format, verbosity=settings.verbosity) or None,
        tool_choice=settings.choice and _choice(settings.choice),
        parallel_tool_calls=settings.parallel,
        user=settings.user,
        prompt_cache_key=settings.cache_key,
    )


def _choice(choice: Choice) -> Json | str:
    return {"type": "function", "name": choice.names[0]} if choice.names else choice.mode


def _tool(tool: Tool) -> Json:
    return present(
        type="function", name=tool.name, description=tool.description, parameters=tool.schema, strict=tool.strict
    )


def _items(message: Message, target: Target) -> list[Json]:
    items: list[Json] = []
    for is_content, run in groupby(message.parts, _is_content):
        if not is_content:
            items += [item for part in run if (item := _item(part, target.native))]
            continue
        kept = message.source if target.native and message.source and "content" in message.source else {}
        role = kept.get("role", "developer") if message.role == "instruction" else message.role
        items.append(kept | {"type": "message", "role": role, "content": _content(list(run), role, target.native)})
    return items


def _is_content(part: Part) -> bool:
    if isinstance(part, Opaque):
        return bool(part.source and str(part.source.get("type")).startswith(("input_", "output_")))
    return isinstance(part, Text | Media)


def _item(part: Part, native: bool) -> Json | None:
    kept = part.source if native and part.source else {}
    if isinstance(part, Reasoning):
        return without(kept, "encrypted_content", "content") | {"type": "reasoning"} | (part.state or {})
    if isinstance(part, Call):
        if kept:
            return kept | {"call_id": part.id}
        return {"type": "function_call", "call_id": part.id, "name": part.name, "arguments": part.arguments}
    if isinstance(part, Result):
        if kept:
            return kept | {"call_id": part.call.id}
        only_text = all(type(inner) is Text for inner in part.parts)
        output = text_of(part.parts) if only_text else _content(part.parts, "user", native)
        return {"type": "function_call_output", "call_id": part.call.id, "output": output}
    return kept


def _content(parts: list[Part], role: str, native: bool) -> list[Json]:
    return [part.source if native and part.source else _part(part, role) for part in parts]


def _part(part: Part, role: str) -> Json:
    assert isinstance(part, Text | Media)
    written: Json
    if isinstance(part, Text):
        if role == "assistant":
            return {"type": "output_text", "text": part.text, "annotations": []}
        written = {"type": "input_text", "text": part.text}
    elif part.kind == "image":
        written = {"type": "input_image", "image_url": part.as_url(), "detail": part.detail or "auto"}
    elif part.kind == "audio":
        written = {"type": "input_audio", "audio_url": part.as_url()}
    else:
        written = {"type": "input_file"} | ({"file_url": part.url} if part.url else openai.write_file(part))
    return openai.marked(written, part.cache)
