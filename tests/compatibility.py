"""Writes docs/compatibility.md by sending each feature through each pair: `make docs`."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "tests.settings")
django.setup()

from protocols.losses import Policy  # noqa: E402
from tests.calls import PROTOCOLS  # noqa: E402
from tests.protocols.harness import PNG, SCHEMA, loop, output, send, tools  # noqa: E402

TITLES = {"chat": "Chat Completions", "responses": "Responses", "messages": "Messages", "gemini": "Gemini"}
INTRODUCTION = """# Compatibility

`make docs` writes this page by sending each feature through the code, and a test fails when it is out of date.
It shows the default loss policy, and a model of which Candor knows nothing but its protocol. A known model may
differ, since Candor fits each request to [its capabilities](providers.md).

| Word | Meaning |
| --- | --- |
| carried | The provider gets it. |
| emulated | Candor provides it itself. |
| approximated | The provider gets the nearest form. |
| dropped | The provider does not get it. |
| refused | 400 `unsupported_feature`, because the answer would be wrong without it. |

All but the first are [declared](errors.md#losses). Strict tools and output schemas are checked on every pair.
Stored responses, conversations and compaction work on every model: see [Responses](responses.md).
"""
HELLO = {"role": "user", "content": "Hello"}
LATE = [HELLO, {"role": "assistant", "content": "Hi."}, HELLO, {"role": "system", "content": "In French."}]
IMAGE, PDF = f"data:image/png;base64,{PNG}", "data:application/pdf;base64,JVBERg=="
FREEFORM = {"name": "patch", "description": "Takes a patch."}


def said(name, part):
    return {name: [{"role": "user", "content": [part]}]}


def blob(mime):
    return {"contents": [{"parts": [{"inlineData": {"mimeType": mime, "data": "AAAA"}}]}]}


def config(**fields):
    return {"generationConfig": fields}


def failed(client):
    history = loop(client)
    if client == "messages":
        history["messages"][2]["content"][0]["is_error"] = True
    else:
        history["contents"][2]["parts"][0]["functionResponse"]["response"] = {"error": "no"}
    return history


def beside(client, hosted):
    return {"tools": [*tools(client)["tools"], hosted]}


def common(client):
    return {
        "Function tools": tools(client),
        "Strict tools": tools(client, strict=True),
        "Output schema": output(client),
    }


FEATURES = {
    "chat": {
        "Image": said("messages", {"type": "image_url", "image_url": {"url": IMAGE}}),
        "PDF": said("messages", {"type": "file", "file": {"file_data": PDF}}),
        "Audio": said("messages", {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}),
        "Late instruction": {"messages": LATE},
        **common("chat"),
        "JSON mode": {"response_format": {"type": "json_object"}},
        "Forced tool choice": tools("chat") | {"tool_choice": "required"},
        "One call at a time": tools("chat") | {"parallel_tool_calls": False},
        "Freeform tool": {"tools": [{"type": "custom", "custom": FREEFORM}]},
        "Reasoning effort": {"reasoning_effort": "low"},
        "Stop sequences": {"stop": "END"},
        "Temperature": {"temperature": 0.5},
        "Seed": {"seed": 1},
        "Cache mark": said("messages", {"type": "text", "text": "Hi", "prompt_cache_breakpoint": {"mode": "explicit"}}),
        "Several answers": {"n": 2},
        "Logprobs": {"logprobs": True},
    },
    "responses": {
        "Image": said("input", {"type": "input_image", "image_url": IMAGE}),
        "PDF": said("input", {"type": "input_file", "file_data": PDF}),
        "Image in a tool result": {"input": [*loop("responses", image=True)["input"], HELLO]},
        "Late instruction": {"input": LATE},
        **common("responses"),
        "JSON mode": {"text": {"format": {"type": "json_object"}}},
        "Forced tool choice": tools("responses") | {"tool_choice": "required"},
        "One call at a time": tools("responses") | {"parallel_tool_calls": False},
        "Freeform tool": {"tools": [{"type": "custom"} | FREEFORM]},
        "Namespaced tools": {"tools": [{"type": "namespace", "name": "space", **tools("responses")}]},
        "Tool search, by the client": {"tools": [{"type": "tool_search", "execution": "client", "parameters": SCHEMA}]},
        "Hosted tool, beside others": beside("responses", {"type": "web_search"}),
        "Hosted tool, alone": {"tools": [{"type": "web_search"}]},
        "Reasoning effort": {"reasoning": {"effort": "low"}},
        "Temperature": {"temperature": 0.5},
        "Logprobs": {"top_logprobs": 2},
        "Data residency": {"storage_routing": {"routing_key": "eu"}},
    },
    "messages": {
        "Image": said(
            "messages", {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
        ),
        "PDF": said(
            "messages",
            {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}},
        ),
        "Image in a tool result": {"messages": [*loop("messages", image=True)["messages"], HELLO]},
        "Failed tool": {"messages": [*failed("messages")["messages"], HELLO]},
        "Late instruction": {"messages": LATE},
        "Prefill": {"messages": LATE[:2]},
        **common("messages"),
        "Forced tool choice": tools("messages") | {"tool_choice": {"type": "any"}},
        "One call at a time": tools("messages") | {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
        "Deferred tool": beside("messages", {"name": "later", "input_schema": SCHEMA, "defer_loading": True}),
        "Hosted tool, beside others": beside("messages", {"type": "web_search_20250305", "name": "web_search"}),
        "Hosted tool, alone": {"tools": [{"type": "web_search_20250305", "name": "web_search"}]},
        "Thinking budget": {"thinking": {"type": "enabled", "budget_tokens": 2000}},
        "Stop sequences": {"stop_sequences": ["END"]},
        "Cache mark": {"cache_control": {"type": "ephemeral"}},
        "Data residency": {"inference_geo": "us"},
    },
    "gemini": {
        "Image": blob("image/png"),
        "PDF": blob("application/pdf"),
        "Audio": blob("audio/wav"),
        "Video": blob("video/mp4"),
        "Image in a tool result": {"contents": [*loop("gemini", image=True)["contents"], {"parts": [{"text": "Hi"}]}]},
        "Failed tool": {"contents": [*failed("gemini")["contents"], {"parts": [{"text": "Hi"}]}]},
        **common("gemini"),
        "JSON mode": config(responseMimeType="application/json"),
        "Forced tool choice": tools("gemini") | {"toolConfig": {"functionCallingConfig": {"mode": "ANY"}}},
        "Hosted tool, beside others": beside("gemini", {"googleSearch": {}}),
        "Hosted tool, alone": {"tools": [{"googleSearch": {}}]},
        "Thinking budget": config(thinkingConfig={"thinkingBudget": 2000}),
        "Stop sequences": config(stopSequences=["END"]),
        "Top-k": config(topK=5),
        "Safety settings": {"safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]},
        "Several answers": config(candidateCount=2),
    },
}


def outcome(client, provider, fields):
    losses = list(send(client, provider, "unknown", **fields).fit.losses)
    if any(map(Policy.DECLARE.refuses, losses)):
        return "refused"
    effects = {loss.effect for loss in losses}
    return next((effect for effect in ("dropped", "approximated", "emulated") if effect in effects), "carried")


def page():
    lines = [INTRODUCTION]
    for client, features in FEATURES.items():
        lines += [f"## A {TITLES[client]} client\n", f"| Feature | {' | '.join(f'To {t}' for t in TITLES.values())} |"]
        lines.append("| --- " * 5 + "|")
        for name, fields in features.items():
            lines.append(f"| {name} | {' | '.join(outcome(client, provider, fields) for provider in PROTOCOLS)} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
