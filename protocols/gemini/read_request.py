from typing import Any

from protocols.capabilities import Effort
from protocols.failure import invalid
from protocols.fields import (
    BREAKING,
    DROPPED,
    GUARDED,
    HELD,
    NUMBER,
    Unread,
    account_for,
    at_least,
    note_held_ids,
    one_of,
    strings,
)
from protocols.gemini.read_parts import read_content
from protocols.gemini.spelling import CamelFields, camel, listed
from protocols.parts import Text
from protocols.request import Choice, Output, Request, Settings, Thinking, Tool
from protocols.schemas import from_openapi
from protocols.wire import Json

BODY = CamelFields(
    "contents",
    model=str,
    contents=(list, dict),
    systemInstruction=dict,
    tools=(list, dict),
    toolConfig=dict,
    generationConfig=dict,
    cachedContent=HELD,
    continuationToken=BREAKING,
    store=Unread(harmless=(False,), guarded=True),
    serviceTier=Unread(harmless=("standard", "STANDARD", "unspecified"), guarded=True),
    outputConfig=HELD,  # Vertex writes to a bucket, as the gateway's account
    cacheControl=DROPPED,
    labels=DROPPED,
    safetySettings=DROPPED,
    modelArmorConfig=BREAKING,
)
CONFIG = CamelFields(
    temperature=NUMBER,
    topP=NUMBER,
    topK=NUMBER,
    seed=int,
    presencePenalty=NUMBER,
    frequencyPenalty=NUMBER,
    maxOutputTokens=int,
    stopSequences=list,
    candidateCount=int,
    responseMimeType=str,
    responseSchema=dict,
    responseJsonSchema=dict,
    responseFormat=dict,
    thinkingConfig=dict,
    logprobs=Unread(severity="breaking", harmless=(0,)),
    responseLogprobs=Unread(severity="breaking", harmless=(False,)),
    responseModalities=Unread(severity="breaking", harmless=(["TEXT"], ["Text"], ["text"])),
    speechConfig=BREAKING,
    imageConfig=BREAKING,
    audioTranscriptionConfig=BREAKING,
    translationConfig=BREAKING,
    mediaResolution=DROPPED,
    enableEnhancedCivicAnswers=DROPPED,
    routingConfig=GUARDED,
    modelConfig=GUARDED,
)
RESPONSE_FORMAT = CamelFields(text=dict, audio=BREAKING, image=BREAKING, video=BREAKING)
TEXT_FORMAT = CamelFields(mimeType=str, schema=dict)
THINKING = CamelFields(includeThoughts=bool, thinkingBudget=int, thinkingLevel=str)
TOOL_CONFIG = CamelFields(functionCallingConfig=dict, retrievalConfig=DROPPED, includeServerSideToolInvocations=DROPPED)
CALLING = CamelFields(
    mode=str,
    allowedFunctionNames=list,
    streamFunctionCallArguments=Unread(harmless=(False,), guarded=True),  # the reader takes each call as whole
)
FUNCTION = CamelFields(
    "name",
    name=str,
    description=str,
    parameters=dict,
    parametersJsonSchema=dict,
    response=DROPPED,
    responseJsonSchema=DROPPED,
    behavior=DROPPED,
)
MODES = {
    "MODE_UNSPECIFIED": Choice("auto"),
    "AUTO": Choice("auto"),
    "VALIDATED": Choice("auto"),
    "ANY": Choice("required"),
    "NONE": Choice("none"),
}
LEVELS: dict[str, Effort | None] = {
    "THINKING_LEVEL_UNSPECIFIED": None,
    "MINIMAL": "minimal",
    "LOW": "low",
    "MEDIUM": "medium",
    "HIGH": "high",
    "XHIGH": "xhigh",
}


def read_request(body: Json, counting: bool = False) -> Request:
    """The model, and whether to stream, are in the path; the caller fills them in."""
    if counting and type(inner := camel(body).get("generateContentRequest")) is dict:
        body = inner
    request = Request(body)
    body = request.body = BODY.read(body, "", request)
    for i, group in enumerate(listed(body.get("tools"))):
        _tools(group, f"tools[{i}]", request)
    request.settings = _settings(CONFIG.read(body.get("generationConfig") or {}, "generationConfig", request), request)
    _tool_config(TOOL_CONFIG.read(body.get("toolConfig") or {}, "toolConfig", request), request)
    if system := body.get("systemInstruction"):
        for part in read_content(system | {"role": "user"}, "systemInstruction", request).parts:
            if type(part) is not Text:
                raise invalid("systemInstruction.parts", "must hold only text")
            request.system.append(part)
    request.messages = [
        read_content(item, f"contents[{i}]", request) for i, item in enumerate(listed(body["contents"]))
    ]
    return request


def _tools(group: Any, path: str, request: Request) -> None:
    if type(group) is not dict:
        raise invalid(path, "must be an object")
    for kind, value in camel(group).items():
        if kind == "functionDeclarations":
            request.tools += [_function(item, f"{path}.{kind}[{i}]", request) for i, item in enumerate(listed(value))]
        elif value is not None:
            note_held_ids({kind: value}, path, request)
            request.tools.append(Tool(kind, f"{path}.{kind}", kind="hosted", source={kind: value}))


def _function(source: Any, path: str, request: Request) -> Tool:
    source = FUNCTION.read(source, path, request)
    schema = source.get("parametersJsonSchema") or source.get("parameters")
    schema = schema and from_openapi(schema, camel_keys="parametersJsonSchema" not in source)
    return Tool(source["name"], path, source.get("description"), schema, source=source)


def _tool_config(config: Json, request: Request) -> None:
    path = "toolConfig.functionCallingConfig"
    calling = CALLING.read(config.get("functionCallingConfig") or {}, path, request)
    if calling:
        mode = (calling.get("mode") or "AUTO").upper()
        names = tuple(strings(calling.get("allowedFunctionNames") or [], f"{path}.allowedFunctionNames"))
        request.settings.choice = Choice(one_of(mode, MODES, f"{path}.mode").mode, names)
        for tool in request.tools:
            tool.strict = mode in ("ANY", "VALIDATED") and tool.kind == "function"


def _settings(config: Json, request: Request) -> Settings:
    request.candidates = at_least(1, config.get("candidateCount"), "generationConfig.candidateCount") or 1
    return Settings(
        max_tokens=at_least(1, config.get("maxOutputTokens"), "generationConfig.maxOutputTokens"),
        temperature=config.get("temperature"),
        top_p=config.get("topP"),
        top_k=config.get("topK"),
        seed=config.get("seed"),
        frequency_penalty=config.get("frequencyPenalty") or None,
        presence_penalty=config.get("presencePenalty") or None,
        stop=strings(config.get("stopSequences") or [], "generationConfig.stopSequences") or None,
        thinking=_thinking(config.get("thinkingConfig") or {}, request),
        output=_output(config, request),
    )


def _thinking(source: Json, request: Request) -> Thinking:
    path = "generationConfig.thinkingConfig"
    config = THINKING.read(source, path, request)
    budget, level, show = config.get("thinkingBudget"), config.get("thinkingLevel"), config.get("includeThoughts")
    effort = (level and one_of(level.upper(), LEVELS, f"{path}.thinkingLevel")) or None
    if budget == 0:
        return Thinking("off")
    # A budget of -1 leaves the amount to the model.
    return Thinking("on" if budget or effort else None, effort, budget if budget and budget > 0 else None, show)


def _output(config: Json, request: Request) -> Output | None:
    path = "generationConfig.responseFormat"
    format = RESPONSE_FORMAT.read(config.get("responseFormat") or {}, path, request)
    text = TEXT_FORMAT.read(format.get("text") or {}, f"{path}.text", request)
    mime = (text.get("mimeType") or config.get("responseMimeType") or "").lower().replace("_", "/")
    schema = text.get("schema") or config.get("responseJsonSchema") or config.get("responseSchema")
    if mime not in ("", "text/plain", "application/json"):
        account_for(BREAKING, mime, "generationConfig.responseMimeType", request)
        return None
    if schema:
        return Output(from_openapi(schema, camel_keys=schema is config.get("responseSchema")))
    return Output() if mime == "application/json" else None
