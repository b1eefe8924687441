"""What providers document of themselves, seen in the request that each one gets."""

import pytest

from routing.capabilities import statements
from routing.models import Deployment, Provider
from tests import calls
from tests.protocols.harness import PNG, loop, output, send, tools


def sent_to(preset, model, client, provider, **fields):
    deployment = Deployment(provider=Provider(preset=preset), upstream_model=model, pricing={"input": 1, "output": 1})
    can = {name: value for name, (value, _) in statements(deployment, calls.FORMATS[provider]).items()}
    return send(client, provider, model, can, **fields)


ON, OFF = {"thinking": {"type": "enabled"}}, {"thinking": {"type": "disabled"}}


@pytest.mark.parametrize(
    ("preset", "model", "asked", "sent"),
    [
        ("mistral", "mistral-small-latest", "medium", {"reasoning_effort": "high"}),
        ("mistral", "mistral-medium-3-5", "none", {"reasoning_effort": "none"}),
        ("mistral", "mistral-large-4-0", "medium", {"reasoning_effort": "medium"}),
        ("moonshot", "kimi-k2.6", "none", OFF),
        ("moonshot", "kimi-k2.7-code", "none", ON),
        ("moonshot", "kimi-k3", "none", {"reasoning_effort": "low"}),
        ("moonshot", "kimi-k3", "max", {"reasoning_effort": "max"}),
        ("openrouter", "kimi-k2.6", "none", {"reasoning_effort": "none"}),
        ("zai", "glm-5.1", "high", ON),
        ("zai", "glm-5.2", "low", ON | {"reasoning_effort": "high"}),
        ("zai", "glm-5.3", "none", {"reasoning_effort": "low"}),
    ],
)
def test_each_model_gets_a_reasoning_setting_that_it_takes(preset, model, asked, sent):
    body = sent_to(preset, model, "chat", "chat", reasoning_effort=asked).body
    assert {name: body[name] for name in ("thinking", "reasoning_effort") if name in body} == sent


def test_deepseek_gets_the_effort_on_messages():
    body = sent_to("deepseek", "m", "chat", "messages", reasoning_effort="max").body
    assert (body["thinking"]["type"], body["output_config"]) == ("enabled", {"effort": "max"})


@pytest.mark.parametrize("client", ["messages", "gemini"])
def test_a_failed_tool_is_said_in_words_where_the_flag_is_ignored(client):
    history = loop(client)
    if client == "messages":
        history["messages"][-1]["content"][0]["is_error"] = True
    else:
        history["contents"][-1]["parts"][0]["functionResponse"]["response"] = {"error": "rain"}
    assert "Error: rain" in sent_to("deepseek", "m", client, "messages", **history, **tools(client)).text
    assert "Error: rain" not in sent_to("anthropic", "m", client, "messages", **history, **tools(client)).text


SERVERS = {"mcp_servers": [{"type": "url", "name": "docs", "url": "https://example.com"}]}
SERIAL = tools("messages") | {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": PNG}}


@pytest.mark.parametrize(
    ("preset", "format", "fields", "loss"),
    [
        ("deepseek", "messages", SERVERS, ("dropped", "breaking")),
        ("deepseek", "messages", SERIAL, ("emulated", "minor")),
        ("deepseek", "messages", output("messages"), ("emulated", "minor")),
        ("minimax", "messages", SERVERS, ("dropped", "breaking")),
        ("minimax", "messages", {"context_management": {"edits": [{}]}}, ("dropped", "minor")),
        ("vertex", "gemini", {"cacheControl": {"mode": "DISABLED"}}, ("dropped", "minor")),
        ("groq", "chat", {"metadata": {"a": "b"}}, ("dropped", "minor")),
        ("xai", "chat", {"logprobs": True}, ("dropped", "breaking")),
        ("xai", "responses", {"top_logprobs": 2}, ("dropped", "breaking")),
        ("ollama", "messages", {"messages": [{"role": "user", "content": [PDF]}]}, ("dropped", "breaking")),
        ("ollama", "messages", {"metadata": {"user_id": "u"}}, ("dropped", "minor")),
    ],
)
def test_what_a_provider_ignores_is_declared_on_its_native_route(preset, format, fields, loss):
    losses = sent_to(preset, "m", format, format, **fields).fit.losses
    assert [(each.effect, each.severity) for each in losses] == [loss]
