"""Requests that are large through the number of their pieces, which is what costs: each takes that number."""

from tests.calls import request


def _call(n):
    return {"id": f"c{n}", "type": "function", "function": {"name": f"f{n % 2000}", "arguments": "{}"}}


def _tool(name, schema=None, **more):
    return {"type": "function", "function": {"name": name, "parameters": schema or {}} | more}


def _user(content="a"):
    return {"role": "user", "content": content}


def _chat(*messages, **fields):
    return "chat", {"messages": [_user(), *messages]} | fields


def _results(count):
    return [{"role": "tool", "tool_call_id": f"c{n}", "content": "a"} for n in reversed(range(count))]


def _strings(count):
    return {"type": "object", "properties": {f"p{n}": {"type": "string"} for n in range(count)}}


def _gemini_calls(count):
    calls = [{"functionCall": {"name": "f", "args": {}}}] * count
    results = [{"functionResponse": {"name": "f", "response": {}}}] * count
    return [{"parts": [{"text": "a"}]}, {"role": "model", "parts": calls}, {"role": "user", "parts": results}]


def _responses_loop(n):
    call = {"type": "function_call", "call_id": f"c{n}", "name": "f", "arguments": "{}"}
    return [
        {"type": "reasoning", "summary": []},
        call,
        {"type": "function_call_output", "call_id": f"c{n}", "output": ""},
    ]


CROWDS = {
    "turns": lambda n: _chat(*[{"role": "assistant", "content": "a"}, _user()] * n),
    "turns of one role": lambda n: _chat(*[{"role": "assistant", "content": "a"}] * n, _user()),
    "late instructions": lambda n: _chat(*[{"role": "system", "content": "a"}] * n),
    "parts": lambda n: _chat(_user([{"type": "text", "text": "a"}] * n)),
    "images": lambda n: _chat(_user([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}] * n)),
    "parallel calls": lambda n: _chat({"role": "assistant", "tool_calls": list(map(_call, range(n)))}, *_results(n)),
    "one ID for all calls": lambda n: _chat(*[{"role": "assistant", "tool_calls": [_call(0)]}, *_results(1)] * n),
    "unknown fields": lambda n: _chat(**{f"f{i}": 1 for i in range(n)}),
    "unknown parts": lambda n: _chat(_user([{"type": f"k{i}"} for i in range(n)])),
    "stop sequences": lambda n: _chat(stop=[f"s{i}" for i in range(n)]),
    "tools": lambda n: _chat(tools=[_tool(f"f{i}", _strings(n // 2000), strict=True) for i in range(min(n, 2000))]),
    "properties": lambda n: _chat(tools=[_tool("f", _strings(n), strict=True)]),
    "branches that share a definition": lambda n: _chat(
        tools=[_tool("f", {"anyOf": [{"$ref": "#/$defs/a"}] * n, "$defs": {"a": _strings(n)}})]
    ),
    "allowed tools": lambda n: _chat(
        tools=[_tool(f"f{i}") for i in range(min(n, 2000))],
        tool_choice={"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [_tool("f1")] * n}},
    ),
    "cache marks": lambda n: (
        "messages",
        {"messages": [_user([{"type": "text", "text": "a", "cache_control": {"type": "ephemeral"}}] * n)]},
    ),
    "forged seals": lambda n: (
        "messages",
        {
            "messages": [
                _user(),
                {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "CandorS1" + "A" * 48}] * n},
                _user(),
            ]
        },
    ),
    "items": lambda n: ("responses", {"input": [_user(), *(item for i in range(n) for item in _responses_loop(i))]}),
    "a namespace": lambda n: (
        "responses",
        {
            "tools": [
                {
                    "type": "namespace",
                    "name": "n" * n,
                    "description": "d" * n * 10,
                    "tools": [{"type": "function", "name": f"f{i}"} for i in range(min(n, 2000))],
                }
            ]
        },
    ),
    "calls without IDs": lambda n: ("gemini", {"contents": _gemini_calls(n)}),
}


def crowd(name, count, model):
    """The client's protocol, the path and the body."""
    client, fields = CROWDS[name](count)
    return client, *request(client, model, **fields)
