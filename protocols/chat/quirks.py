"""Where providers of Chat Completions depart from OpenAI's spelling."""

from protocols.capabilities import Capabilities
from protocols.request import Settings
from protocols.wire import Json, without


def respell(body: Json, settings: Settings, can: Capabilities) -> None:
    if can.reasoning_switch and (switch := settings.thinking.switch):
        on = switch == "on"
        body[can.reasoning_switch] = (
            {"type": "enabled" if on else "disabled"} if can.reasoning_switch == "thinking" else on
        )
        if not on:
            body.pop("reasoning_effort", None)
    if can.reasoning_split:
        body.setdefault("reasoning_split", True)
    if "max_completion_tokens" in can.rejected_fields and body.get("max_completion_tokens"):
        body["max_tokens"] = settings.max_tokens
    if not can.developer_role:
        body["messages"] = [m | {"role": "system"} if m["role"] == "developer" else m for m in body["messages"]]
    if can.reasoning_in_content:
        body["messages"] = [_with_thinking_chunk(message) for message in body["messages"]]


def flatten_content(message: Json) -> None:
    """Mistral's reasoning models give a list of chunks where clients expect a string."""
    chunks = message["content"]
    message["content"] = _text_in(chunks)
    if thought := "".join([_text_in(chunk["thinking"]) for chunk in chunks if chunk["type"] == "thinking"]):
        message["reasoning_content"] = thought


def _text_in(chunks: list[Json]) -> str:
    return "".join([chunk["text"] for chunk in chunks if chunk["type"] == "text"])


def _with_thinking_chunk(message: Json) -> Json:
    thought, content = message.get("reasoning_content") or message.get("reasoning"), message.get("content") or []
    message = without(message, "reasoning_content", "reasoning")
    if not thought:
        return message
    chunks = [{"type": "text", "text": content}] if type(content) is str else content
    return message | {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": thought}]}, *chunks]}
