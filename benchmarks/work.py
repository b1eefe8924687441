"""The requests that are timed. Their text is seeded filler."""

import json
import random
from dataclasses import dataclass

from tests import calls

WORDS = [
    "the",
    "a",
    "of",
    "file",
    "test",
    "read",
    "line",
    "value",
    "return",
    "error",
    "import",
    "class",
    "path",
    "name",
    "config",
    "user",
    "build",
    "when",
    "every",
    "check",
]


@dataclass
class Work:
    name: str
    client: str
    provider: str
    path: str
    body: bytes
    stream: bool = False
    concurrency: int = 8


def prose(size: int, seed: int) -> str:
    words = random.Random(seed).choices([*WORDS, '"quoted"', "end.\n", "naïve"], k=size // 5)
    return " ".join(words)


def work(name: str, client: str, provider: str, stream: bool = False, concurrency: int = 8, **fields: object) -> Work:
    path, body = calls.request(client, f"m-{provider}", stream, **fields)
    return Work(name, client, provider, path, json.dumps(body).encode(), stream, concurrency)


def small(name: str, client: str, provider: str) -> Work:
    return work(name, client, provider, **({"max_tokens": 100} if client == "chat" else {}))


def long_stream(name: str, client: str, provider: str) -> Work:
    return work(name, client, provider, True, 4, text="LONG", **({"max_tokens": 1000} if client == "chat" else {}))


def schema(seed: int) -> dict[str, object]:
    properties = {f"field_{i}": {"type": "string", "description": prose(120, seed + i)} for i in range(5)}
    return {"type": "object", "properties": properties, "required": ["field_0"], "additionalProperties": False}


def steps(count: int, size: int) -> list[tuple[str, dict[str, str], str]]:
    return [(f"toolu_{i:024}", {"field_0": prose(80, i)}, prose(size, i)) for i in range(count)]


def claude_code_turn() -> Work:
    """About 100 KB: 20 tools, a long system prompt with cache marks, and ten steps of a tool loop."""
    mark = {"cache_control": {"type": "ephemeral"}}
    messages = [{"role": "user", "content": [{"type": "text", "text": prose(2000, 1)}]}]
    for id, arguments, result in steps(10, 2000):
        call = {"type": "tool_use", "id": id, "name": "tool_1", "input": arguments}
        messages.append({"role": "assistant", "content": [{"type": "text", "text": prose(200, 2)}, call]})
        messages.append({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]})
    tools = [{"name": f"tool_{i}", "description": prose(2000, i), "input_schema": schema(i)} for i in range(20)]
    system = [{"type": "text", "text": prose(7000, i)} | mark for i in range(2)]
    return work(
        "Claude Code turn, translated", "messages", "chat", True, 4, messages=messages, tools=tools, system=system
    )


def codex_turn() -> Work:
    """About 75 KB, of the same kind."""
    items = [
        {"type": "message", "role": role, "content": [{"type": "input_text", "text": prose(size, size)}]}
        for role, size in (("developer", 18000), ("developer", 3000), ("user", 1000), ("user", 300))
    ]
    for id, arguments, result in steps(10, 2000):
        items.append({"type": "function_call", "call_id": id, "name": "tool_1", "arguments": json.dumps(arguments)})
        items.append({"type": "function_call_output", "call_id": id, "output": result})
    tools = [
        {
            "type": "function",
            "name": f"tool_{i}",
            "description": prose(1200, i),
            "parameters": schema(i),
            "strict": False,
        }
        for i in range(12)
    ]
    return work("Codex turn, translated", "responses", "messages", True, 4, input=items, tools=tools)


def history(megabytes: int) -> Work:
    """A tool loop of about 1 KB a message."""
    messages = [{"role": "user", "content": "Begin."}]
    for id, arguments, result in steps(500 * megabytes, 1650):
        call = {"id": id, "type": "function", "function": {"name": "tool_1", "arguments": json.dumps(arguments)}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": result},
        ]
    tools = [{"type": "function", "function": {"name": "tool_1", "parameters": schema(1)}}]
    return work(
        f"{megabytes} MB history, translated",
        "chat",
        "messages",
        False,
        2,
        messages=messages,
        tools=tools,
        max_tokens=100,
    )


def headline() -> list[Work]:
    return [
        small("Small request, native", "chat", "chat"),
        small("Small request, translated", "chat", "messages"),
        long_stream("Stream of 200 events, native", "chat", "chat"),
        long_stream("Stream of 200 events, translated", "chat", "messages"),
        claude_code_turn(),
        codex_turn(),
        history(1),
    ]
