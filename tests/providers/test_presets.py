import asyncio
from decimal import Decimal

import msgspec
import pytest
from django.core.exceptions import ValidationError

from gateway.probe.bench import Bench, Purse
from protocols.formats import Format
from routing.catalog import routes_of
from routing.models import Deployment, Provider
from routing.presets import PRESETS, Preset
from tests.calls import PROVIDER_KEY, ask, error_code, frames
from tests.operation.pages import example
from tests.provider import Raw, as_json
from tests.replies import Answer, chat, chat_chunk, sse

TOOL = {"name": "look", "input_schema": {"type": "object"}}
CLOUDS = {"azure", "bedrock", "bedrock-mantle", "vertex"}


def losses(response):
    return set(response.headers.get("x-candor-losses", "").split(", ")) - {""}


@pytest.mark.parametrize("client", ["chat", "responses", "messages", "gemini"])
@pytest.mark.parametrize("preset", sorted(PRESETS.keys() - CLOUDS))
def test_every_preset_serves_every_client(presets, provider, preset, client):
    assert "Fine" in ask(presets, client, preset, stream=True).text
    assert PROVIDER_KEY in "".join(provider.last.headers.values())


@pytest.mark.parametrize(
    ("preset", "address"),
    [
        ("deepseek", "https://api.deepseek.com/anthropic"),
        ("dashscope", "https://dashscope-intl.aliyuncs.com/apps/anthropic"),
        ("fireworks", "https://api.fireworks.ai/inference"),
        ("minimax", "https://api.minimax.io/anthropic"),
        ("moonshot", "https://api.moonshot.ai/anthropic"),
        ("openrouter", "https://openrouter.ai/api"),
        ("zai", "https://api.z.ai/api/anthropic"),
    ],
)
def test_messages_has_its_own_address(preset, address):
    assert Provider(preset=preset).address_for(Format.MESSAGES) == address


def test_a_provider_that_wants_a_bearer_gets_one_on_messages_too(presets, provider):
    ask(presets, "messages", "openrouter")
    assert (provider.last.path, provider.last.headers["authorization"]) == (
        "/api/v1/messages",
        f"Bearer {PROVIDER_KEY}",
    )


def test_a_cloud_gives_each_model_its_own_format():
    def formats(model):
        return Deployment(provider=Provider(preset="vertex"), upstream_model=model).formats

    assert (formats("claude-sonnet-5"), formats("gemini-3-pro")) == ([Format.MESSAGES], [Format.GEMINI])


@pytest.mark.parametrize("fields", [{}, {"region": "evil.example/"}])
def test_a_region_is_required_and_cannot_change_the_host(fields):
    with pytest.raises(ValidationError, match="region"):
        Provider(name="aws", preset="bedrock", **fields).full_clean(validate_unique=False)


def test_a_cloud_takes_no_format_that_it_has_no_address_for():
    with pytest.raises(ValidationError, match="speaks only"):
        Provider(preset="bedrock", region="eu-west-1", formats=[Format.CHAT]).clean()


def test_a_rejected_field_is_left_out_and_declared(presets, provider):
    said = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
    answer = ask(presets, "chat", "mistral", True, messages=said, seed=7, store=False, max_completion_tokens=9)
    assert losses(answer) == {"seed=dropped"}
    assert provider.last.body == {
        "model": "m",
        "messages": [said[0] | {"role": "system"}, said[1]],
        "stream": True,
        "max_tokens": 9,
    }


def test_a_rejected_field_is_declared_in_a_translation_too(presets, provider):
    assert losses(ask(presets, "messages", "mistral", metadata={"user_id": "u"})) == {"metadata.user_id=dropped"}
    assert "user" not in provider.last.body


def test_a_rejected_field_of_a_message_is_left_out(presets, provider):
    answer = ask(presets, "chat", "groq", messages=[{"role": "user", "content": "Hello", "name": "Ann"}])
    assert losses(answer) == {"messages[].name=dropped"}
    assert b"Ann" not in provider.last.raw


@pytest.mark.parametrize("fields", [{"logprobs": True}, {"n": 2}])
def test_a_rejected_field_that_the_answer_depends_on_is_refused(presets, provider, fields):
    assert error_code(ask(presets, "chat", "groq", **fields).json()) == "unsupported_feature"
    assert provider.received == []


@pytest.mark.parametrize(
    ("preset", "effort", "sent"),
    [
        ("deepseek", "none", {"thinking": {"type": "disabled"}}),
        ("deepseek", "max", {"thinking": {"type": "enabled"}, "reasoning_effort": "max"}),
        ("dashscope", "none", {"enable_thinking": False}),
        ("minimax", None, {"reasoning_split": True}),
    ],
)
def test_reasoning_is_switched_in_the_providers_own_way(presets, provider, preset, effort, sent):
    ask(presets, "chat", preset, **{"reasoning_effort": effort} if effort else {})
    assert {name: value for name, value in provider.last.body.items() if name not in ("model", "messages")} == sent


def test_a_choice_that_cannot_name_its_tool_sends_that_tool_alone(presets, provider):
    provider.script(Answer(calls=[("second", {})]))
    tools = [{"type": "function", "function": {"name": name}} for name in ("first", "second")]
    assert losses(ask(presets, "chat", "llamacpp", tools=tools, tool_choice=tools[1])) == {"tool_choice=emulated"}
    sent = provider.last.body
    assert ([tool["function"]["name"] for tool in sent["tools"]], sent["tool_choice"]) == (["second"], "required")


def test_a_hosted_tool_is_not_sent_where_nothing_would_run_it(presets, provider):
    answer = ask(presets, "responses", "llamacpp", tools=[{"type": "web_search"}])
    assert (error_code(answer.json()), provider.received) == ("unsupported_feature", [])


THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
CHUNKS = [THINKING, {"type": "text", "text": "Looking."}]


def test_mistrals_chunks_reach_a_chat_client_as_text(presets, provider):
    provider.script(Raw([sse([chat_chunk({"content": CHUNKS}), chat_chunk({"content": " Done."}, "stop"), "[DONE]"])]))
    choices = [choice for frame in frames(ask(presets, "chat", "mistral", True).content) for choice in frame["choices"]]
    assert "".join(choice["delta"].get("content") or "" for choice in choices) == "Looking. Done."
    assert "".join(choice["delta"].get("reasoning_content") or "" for choice in choices) == "Hm."


def test_mistral_gets_its_thinking_and_its_call_id_back(presets, provider):
    whole, _ = chat(Answer(calls=[("look", {}, "aB3dE6gH9")]))
    whole["choices"][0]["message"]["content"] = CHUNKS
    provider.script(as_json(whole), Answer("Fine."))
    content = ask(presets, "messages", "mistral", tools=[TOOL]).json()["content"]
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "Seen."}
    turns = [("user", "Hello"), ("assistant", content), ("user", [result])]
    ask(presets, "messages", "mistral", tools=[TOOL], messages=[{"role": r, "content": c} for r, c in turns])
    _, step, answer = provider.last.body["messages"]
    assert (step["content"], answer["tool_call_id"]) == (CHUNKS, "aB3dE6gH9")
    assert "reasoning_content" not in step


def test_a_few_lines_of_data_add_a_provider(monkeypatch, provider):
    entry = msgspec.yaml.decode(example("providers.md", "yaml", "example:"), type=dict[str, Preset])
    monkeypatch.setitem(PRESETS, "example", entry["example"])
    source = Provider(name="example", preset="example", base_url=f"{provider.url}/v1")
    source.store_key(PROVIDER_KEY)
    [route] = routes_of(Deployment(provider=source, upstream_model="m"))

    async def exchange():
        bench = Bench(route, Purse(Decimal(1)))
        turn = await bench.run({"max_tokens": 9, "top_k": 3, "messages": [{"role": "user", "content": "Hello"}]})
        bench.upstream.close()
        return turn

    turn = asyncio.run(exchange())
    assert (turn.text, turn.summary().losses) == ("Fine.", ["top_k=dropped"])
    assert (provider.last.path, "top_k" in provider.last.body) == ("/claude/v1/messages", False)
    assert provider.last.headers["authorization"] == f"Bearer {PROVIDER_KEY}"
