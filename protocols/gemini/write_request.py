import mimetypes
from functools import partial

from msgspec import Raw

from protocols.gemini.spelling import camel
from protocols.parts import Call, Media, Part, Reasoning, Result, Text, text_of
from protocols.patching import settings_of
from protocols.request import Message, Request, Settings, Target, Thinking, Tool
from protocols.wire import Json, present, without

MODES = {"auto": "AUTO", "required": "ANY", "none": "NONE"}


def count_request(body: Json, model: str) -> Json:
    return {"generateContentRequest": body | {"model": f"models/{model.removeprefix('models/')}"}}


def write_request(request: Request, target: Target) -> Json:
    write = partial(_settings, strict=any(tool.strict for tool in request.tools))
    changed = target.native and request.settings != target.asked
    body = without(settings_of(request, target, write, _in_camel_case(request, target) if changed else None), "model")
    if target.tools_changed:
        body.pop("tools", None)
        if request.tools:
            functions = [_function(tool) for tool in request.tools if tool.kind != "hosted"]
            hosted = [tool.source for tool in request.tools if tool.kind == "hosted"]
            body["tools"] = [{"functionDeclarations": functions}] * bool(functions) + hosted
    if request.system and not target.native:
        body["systemInstruction"] = {"parts": [{"text": text.text} for text in request.system]}
    body["contents"] = [
        message.source if target.native and message.source and not message.changed else _content(message, target.native)
        for message in request.messages
    ]
    return body


def _in_camel_case(request: Request, target: Target) -> Json:
    """The client's body with its settings spelt as they are written here, so that a patch replaces them."""
    config = camel(request.body.get("generationConfig") or {})
    if config.get("thinkingConfig"):
        config = config | {"thinkingConfig": camel(config["thinkingConfig"])}
    if request.settings.output != target.asked.output:
        config = without(config, "responseSchema", "responseFormat")
    tool_config = camel(request.body.get("toolConfig") or {})
    if tool_config.get("functionCallingConfig"):
        tool_config = tool_config | {"functionCallingConfig": camel(tool_config["functionCallingConfig"])}
    return request.body | present(generationConfig=config or None, toolConfig=tool_config or None)


def _settings(settings: Settings, strict: bool) -> Json:
    output, choice = settings.output, settings.choice
    config = present(
        maxOutputTokens=settings.max_tokens,
        temperature=settings.temperature,
        topP=settings.top_p,
        topK=settings.top_k,
        seed=settings.seed,
        frequencyPenalty=settings.frequency_penalty,
        presencePenalty=settings.presence_penalty,
        stopSequences=settings.stop,
        thinkingConfig=_thinking(settings.thinking) or None,
        responseMimeType=output and "application/json",
        responseJsonSchema=output and output.schema,
    )
    mode = MODES[choice.mode] if choice else None
    if strict and mode in (None, "AUTO"):
        mode = "VALIDATED"
    calling = present(mode=mode, allowedFunctionNames=list(choice.names) if choice and choice.names else None)
    return present(generationConfig=config or None, toolConfig={"functionCallingConfig": calling} if calling else None)


def _thinking(thinking: Thinking) -> Json:
    level = thinking.effort and thinking.effort.upper()
    left_to_the_model = -1 if thinking.switch == "on" and not level else None
    budget = 0 if thinking.switch == "off" else thinking.budget or left_to_the_model
    return present(includeThoughts=thinking.show, thinkingBudget=budget, thinkingLevel=level)


def _function(tool: Tool) -> Json:
    return present(name=tool.name, description=tool.description, parametersJsonSchema=tool.schema)


def _content(message: Message, native: bool) -> Json:
    parts: list[Json] = []
    signature: Json = {}
    for part in message.parts:
        if isinstance(part, Reasoning) and part.state:
            parts += [{"text": ""} | signature] if signature else []
            signature = part.state
        else:
            parts.append(_part(part, native) | signature)
            signature = {}
    parts += [{"text": ""} | signature] if signature else []
    kept = message.source if native and message.source else {}
    return kept | {"role": "model" if message.role == "assistant" else "user", "parts": parts}


def _part(part: Part, native: bool) -> Json:
    kept = part.source if native and part.source else {}
    if isinstance(part, Call):
        call = without(kept.get("functionCall"), "id") or {"name": part.name, "args": Raw(part.arguments.encode())}
        return kept | {"functionCall": present(id=part.id or None) | call}
    if isinstance(part, Result):
        response = without(kept.get("functionResponse"), "id") or _response(part)
        return kept | {"functionResponse": present(id=part.call.id or None) | response}
    if kept or not isinstance(part, Text | Media):
        return kept
    return {"text": part.text} if isinstance(part, Text) else _media(part)


def _response(result: Result) -> Json:
    media = [_media(part) for part in result.parts if isinstance(part, Media)]
    response = {"error" if result.failed else "output": text_of(result.parts)}
    return present(name=result.call.name, response=response, parts=media or None)


def _media(media: Media) -> Json:
    if not media.url:
        return {"inlineData": {"mimeType": media.mime, "data": media.data}}
    mime = mimetypes.guess_type(media.url.partition("?")[0])[0] if media.mime.endswith("*") else media.mime
    return {"fileData": present(mimeType=mime, fileUri=media.url)}
