from typing import Any

from msgspec.structs import replace

from protocols import openai
from protocols.failure import invalid
from protocols.fields import (
    BREAKING,
    DROPPED,
    HELD,
    NUMBER,
    RESIDENCY,
    ROUTING,
    Fields,
    Unread,
    account_for,
    at_least,
    kind_of,
    one_of,
    strings,
)
from protocols.parts import Text
from protocols.request import Choice, Message, Output, Request, Settings, Thinking
from protocols.responses.read_items import read_item
from protocols.responses.read_tools import read_tools
from protocols.wire import Json

BODY = Fields(
    "model",
    model=str,
    input=(str, list),
    instructions=str,
    stream=bool,
    store=bool,
    include=list,
    tools=list,
    tool_choice=(str, dict),
    parallel_tool_calls=bool,
    text=dict,
    reasoning=dict,
    max_output_tokens=int,
    temperature=NUMBER,
    top_p=NUMBER,
    user=str,
    safety_identifier=str,
    prompt_cache_key=str,
    metadata=dict,
    previous_response_id=str,
    conversation=(str, dict),
    background=bool,
    top_logprobs=Unread(severity="breaking", harmless=(0,)),
    truncation=str,
    context_management=list,
    service_tier=openai.SERVICE_TIER,
    prompt=HELD,
    moderation=BREAKING,
    storage_routing=RESIDENCY,
    access_programs=Unread(harmless=({"cyber": "standard"},), guarded=True),
    background_options=DROPPED,
    client_metadata=DROPPED,
    image=DROPPED,
    max_tool_calls=DROPPED,
    prompt_cache_options=DROPPED,
    prompt_cache_retention=DROPPED,
    stream_options=DROPPED,
    **ROUTING,
)
TEXT = Fields(format=dict, verbosity=str)
UPDATED_TEXT = Fields(format=dict)
REASONING = Fields(
    effort=str,
    summary=str,
    generate_summary=str,
    context=DROPPED,
    experimental=DROPPED,
    mode=Unread(harmless=("standard",), guarded=True),
)


def read_request(body: Json, counting: bool = False) -> Request:
    request = Request(body)
    BODY.read(body, "", request)
    for name in ("truncation", "context_management"):
        if body.get(name) not in (None, "disabled", []):
            request.losses.add(name, "emulated", "if the history overflows, it is summarised and sent again")
    request.model, request.stream = body["model"], bool(body.get("stream"))
    request.system = [Text(body["instructions"])] if body.get("instructions") else []
    read_tools(body.get("tools") or [], "tools", request)
    request.settings = _settings(body, request)
    given = body.get("input")
    if type(given) is str:
        request.messages = [Message("user", [Text(given)])]
    else:
        request.messages = [read_item(item, f"input[{i}]", request) for i, item in enumerate(given or ())]
        _follow_updates(request)
    for name in strings(body.get("include") or [], "include"):
        if name != "reasoning.encrypted_content":
            account_for(BREAKING if name.endswith("logprobs") else DROPPED, name, "include", request)
    openai.guard_tier(body, request)
    return request


def _settings(body: Json, request: Request) -> Settings:
    text = TEXT.read(body.get("text") or {}, "text", request)
    return Settings(
        max_tokens=at_least(1, body.get("max_output_tokens"), "max_output_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        thinking=_thinking(body.get("reasoning") or {}, "reasoning", request),
        output=_output(text["format"], "text.format", request) if text.get("format") else None,
        verbosity=text.get("verbosity"),
        choice=_choice(body.get("tool_choice"), request),
        parallel=body.get("parallel_tool_calls"),
        user=openai.read_user(body, request),
        cache_key=body.get("prompt_cache_key"),
    )


def _output(format: Json, path: str, request: Request) -> Output | None:
    return openai.read_output(kind_of(format, path), format, path, path, request)


def _thinking(reasoning: Any, path: str, request: Request) -> Thinking:
    REASONING.read(reasoning, path, request)
    show = True if reasoning.get("summary") or reasoning.get("generate_summary") else None
    return openai.read_thinking(reasoning.get("effort"), f"{path}.effort", show)


def _follow_updates(request: Request) -> None:
    """A configuration_update item changes settings from its place onwards; the last one holds for this turn."""
    for message in request.messages:
        if message.source and message.source.get("type") == "configuration_update":
            update = _thinking(message.source.get("reasoning") or {}, "input[].reasoning", request)
            if update.switch:
                request.settings.thinking = replace(update, show=request.settings.thinking.show)
            if format := UPDATED_TEXT.read(message.source.get("text") or {}, "input[].text", request).get("format"):
                request.settings.output = _output(format, "input[].text.format", request)


def _choice(choice: Any, request: Request) -> Choice | None:
    if type(choice) is not dict:
        return None if choice is None else one_of(choice, openai.CHOICES, "tool_choice")
    if choice.get("type") != "allowed_tools":
        return Choice("required", (_chosen_name(choice, "tool_choice"),))
    if type(choice.get("tools")) is not list:
        raise invalid("tool_choice.tools", "must be an array")
    names = tuple(_chosen_name(tool, f"tool_choice.tools[{i}]") for i, tool in enumerate(choice["tools"]))
    return Choice(one_of(choice.get("mode"), openai.CHOICES, "tool_choice.mode").mode if names else "none", names)


def _chosen_name(choice: Any, path: str) -> str:
    kind = kind_of(choice, path)
    if kind not in ("function", "custom", "namespace"):
        return kind
    if type(choice.get("name")) is not str:
        raise invalid(f"{path}.name", "must be a string")
    return str(choice["name"])
