from typing import Any, Literal

from msgspec.structs import replace

from protocols.failure import invalid
from protocols.fields import (
    BREAKING,
    DROPPED,
    GUARDED,
    HELD,
    NUMBER,
    RESIDENCY,
    ROUTING,
    Fields,
    Unread,
    at_least,
    kind_of,
    one_of,
    strings,
)
from protocols.messages.read_blocks import read_content, read_tool
from protocols.openai import EFFORTS
from protocols.parts import Call, Media, Result, Text
from protocols.request import Choice, Message, Output, Request, Role, Settings, Thinking
from protocols.wire import Json

BODY = Fields(
    "model",
    "messages",
    model=str,
    messages=list,
    system=(str, list),
    stream=bool,
    max_tokens=int,
    tools=list,
    tool_choice=dict,
    thinking=dict,
    output_config=dict,
    output_format=dict,
    temperature=NUMBER,
    top_p=NUMBER,
    top_k=int,
    stop_sequences=list,
    metadata=dict,
    cache_control=dict,
    container=HELD,
    mcp_servers=BREAKING,
    inference_geo=Unread(RESIDENCY.reason, "forbidden", harmless=("global",)),
    service_tier=Unread(harmless=("auto", "standard_only"), guarded=True),
    speed=Unread(harmless=("standard",), guarded=True),
    billing_policy=GUARDED,
    user_profile_id=GUARDED,  # a header, but Bedrock takes it here
    fallbacks=GUARDED,
    fallback_credit_token=GUARDED,
    thread=Unread(severity="breaking", guarded=True),
    resumption=Unread(severity="breaking", harmless=({"type": "disabled"},), guarded=True),
    compaction=BREAKING,  # it asks for a summary in place of an answer
    context_management=DROPPED,
    diagnostics=DROPPED,
    safeguards=DROPPED,
    server_timeout_minutes=DROPPED,
    **ROUTING,
)
MESSAGE = Fields("role", role=str, content=(str, list), clear_at=str, output_config=dict)
THINKING = Fields("type", type=str, budget_tokens=int, display=str, block_binding=DROPPED)
OUTPUT_CONFIG = Fields(effort=str, format=dict, task_budget=DROPPED)
FORMAT = Fields("schema", type=str, schema=dict)
CHOICE = Fields("type", type=str, name=str, disable_parallel_tool_use=bool)
METADATA = Fields(user_id=str)
ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "instruction"}
MODES: dict[str, Literal["auto", "none", "required"]] = {
    "auto": "auto",
    "none": "none",
    "any": "required",
    "tool": "required",
}
SWITCHES: dict[str, Literal["on", "off", "between_tools"]] = {
    "enabled": "on",
    "adaptive": "on",
    "disabled": "off",
    "between_tools": "between_tools",
}
# Claude Code opens its system prompt with this line. It varies, which spoils other providers' prompt caches.
BILLING_LINE = "x-anthropic-billing-header:"


def read_request(body: Json, counting: bool = False) -> Request:
    request = Request(body)
    BODY.read(body, "", request)
    if body.get("max_tokens") is None and not counting:
        raise invalid("max_tokens", "is required")
    request.model, request.stream = body["model"], bool(body.get("stream"))
    request.tools = [read_tool(tool, f"tools[{i}]", request) for i, tool in enumerate(body.get("tools") or ())]
    request.settings = _settings(body, request)
    request.system = _system(body.get("system") or [], request)
    request.messages = [_message(item, f"messages[{i}]", request) for i, item in enumerate(body["messages"])]
    last = request.messages[-1].parts[-1:] if request.messages else []
    if last and isinstance(last[0], Text | Media | Call | Result) and not last[0].cache:
        request.mark(last[0], body.get("cache_control"))
    return request


def _system(system: str | list[Any], request: Request) -> list[Text]:
    texts = []
    for i, part in enumerate(read_content(system, "system", request)):
        if type(part) is not Text:
            raise invalid(f"system[{i}].type", "must be text")
        if part.text.startswith(BILLING_LINE) and "\n" not in part.text.strip():
            request.losses.add(f"system[{i}]", "dropped", "Claude Code's billing line is only for Anthropic")
        else:
            texts.append(part)
    return texts


def _message(source: Any, path: str, request: Request) -> Message:
    MESSAGE.read(source, path, request)
    role = ROLES.get(source["role"]) or one_of(source["role"], ROLES, f"{path}.role")
    if (content := source.get("content")) is None and not (role == "instruction" and source.get("output_config")):
        raise invalid(f"{path}.content", "is required")
    message = Message(role, [] if content is None else read_content(content, f"{path}.content", request), source)
    if role == "instruction":
        message.this_turn_only = source.get("clear_at") == "next_user_message"
        if effort := OUTPUT_CONFIG.read(source.get("output_config") or {}, f"{path}.output_config", request).get(
            "effort"
        ):
            known = one_of(effort, EFFORTS, f"{path}.output_config.effort")
            request.settings.thinking = replace(request.settings.thinking, effort=known)
    return message


def _settings(body: Json, request: Request) -> Settings:
    config = OUTPUT_CONFIG.read(body.get("output_config") or {}, "output_config", request)
    settings = Settings(
        max_tokens=at_least(0, body.get("max_tokens"), "max_tokens"),
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        top_k=body.get("top_k"),
        stop=strings(body.get("stop_sequences") or [], "stop_sequences") or None,
        thinking=_thinking(body.get("thinking"), config.get("effort"), request),
        user=METADATA.read(body.get("metadata") or {}, "metadata", request).get("user_id"),
    )
    if format := config.get("format") or body.get("output_format"):
        path = "output_config.format" if config.get("format") else "output_format"
        settings.output = Output(FORMAT.read(format, path, request)["schema"])
    if choice := body.get("tool_choice"):
        kind = kind_of(CHOICE.read(choice, "tool_choice", request), "tool_choice")
        if kind == "tool" and not choice.get("name"):
            raise invalid("tool_choice.name", "is required")
        settings.choice = Choice(one_of(kind, MODES, "tool_choice.type"), (choice["name"],) if kind == "tool" else ())
        settings.parallel = False if choice.get("disable_parallel_tool_use") else None
    return settings


def _thinking(source: Json | None, effort: str | None, request: Request) -> Thinking:
    known = None if effort is None else one_of(effort, EFFORTS, "output_config.effort")
    if source is None:
        return Thinking(effort=known)
    switch = one_of(THINKING.read(source, "thinking", request)["type"], SWITCHES, "thinking.type")
    budget = at_least(1, source.get("budget_tokens"), "thinking.budget_tokens")
    if source["type"] == "enabled" and budget is None:
        raise invalid("thinking.budget_tokens", "is required")
    shown = source["display"] != "omitted" if source.get("display") else None
    return Thinking(switch, known, budget, shown)
