import json

import pytest

from tests.calls import PAIRS, PROTOCOLS
from tests.protocols.harness import loop, next_turn, send, tools
from tests.replies import SIGNATURE, Answer

THINKS = Answer("Looking.", [("weather", {"city": "Oslo"})], "I should look.")


def first_turn(client, provider, answer=THINKS, standard_only=True, **options):
    sent = send(client, provider, **tools(client), **options)
    return tools(client) | next_turn(client, sent.whole(answer), standard_only) | {"kept": sent.kept}


@pytest.mark.parametrize("standard_only", [True, False])
@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_reasoning_returns_to_its_issuer_once(client, provider, standard_only):
    turn = first_turn(client, provider, standard_only=standard_only)
    assert SIGNATURE not in json.dumps(turn)
    sent = send(client, provider, **turn)
    assert sent.text.count("I should look." if provider == "chat" else SIGNATURE) == 1
    assert sent.losses == {}
    if provider == "messages":
        thinking = {"type": "thinking", "thinking": "I should look.", "signature": SIGNATURE}
        assert sent.body["messages"][1]["content"][0] == thinking


@pytest.mark.parametrize("change", [{"upstream": "another-model"}, {"tenant": 2}])
@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_reasoning_reaches_no_other_model_or_tenant(client, provider, change):
    sent = send(client, provider, **first_turn(client, provider), **change)
    assert SIGNATURE not in sent.text
    assert "I should look." not in sent.text
    assert "Candor" not in sent.text
    assert "dropped" in {loss.effect for loss in sent.fit.losses}
    assert "rain" in sent.text


def test_state_that_is_no_longer_kept_is_declared():
    sent = send("chat", "messages", **first_turn("chat", "messages") | {"kept": {}})
    assert sent.losses == {"messages[].reasoning_content": "dropped"}


def test_a_changed_seal_is_dropped():
    turn = first_turn("messages", "messages")
    block = turn["messages"][1]["content"][0]
    block["signature"] = block["signature"][:30] + "AAAA" + block["signature"][34:]
    assert "thinking" not in json.dumps(send("messages", "messages", **turn).body["messages"])


def test_a_seal_opens_in_the_url_safe_alphabet():
    turn = first_turn("gemini", "gemini")
    for part in turn["contents"][1]["parts"]:
        if "thoughtSignature" in part:
            part["thoughtSignature"] = part["thoughtSignature"].replace("+", "-").replace("/", "_").rstrip("=")
    assert SIGNATURE in send("gemini", "gemini", **turn).text


def test_a_provider_that_rejects_reasoning_gets_none():
    can = {"replay_reasoning": False}
    sent = send("chat", "chat", can=can, **first_turn("chat", "chat", standard_only=False, can=can))
    assert "reasoning_content" not in sent.text


def test_geminis_placeholder_is_only_for_the_current_turn():
    history = loop("chat")["messages"]
    now = send("chat", "gemini", messages=history)
    assert now.body["contents"][1]["parts"][0]["thoughtSignature"] == "skip_thought_signature_validator"
    assert now.losses == {"messages[].reasoning_content": "approximated"}
    later = send("chat", "gemini", messages=[*history, {"role": "user", "content": "Thanks."}])
    assert "thoughtSignature" not in later.text


@pytest.mark.parametrize("original", ["functions.f:0", "call_1", "x/" * 450])
@pytest.mark.parametrize("client", PROTOCOLS)
def test_a_provider_gets_its_own_call_id_back(client, original):
    answer = Answer(calls=[("weather", {}, original)])
    turn = first_turn(client, "chat", answer)
    assert f'"{original}"' not in json.dumps(turn)
    messages = send(client, "chat", **turn).body["messages"]
    assert (messages[1]["tool_calls"][0]["id"], messages[2]["tool_call_id"]) == (original, original)


def test_an_id_that_the_history_already_holds_is_not_handed_out_again():
    id = "call_0123456789abcdefghij"
    reply = send("messages", "chat", **loop("messages", id)).whole(Answer(calls=[("weather", {}, id)]))
    assert reply["content"][0]["id"] != id


@pytest.mark.parametrize("client", PROTOCOLS)
@pytest.mark.parametrize(("can", "length"), [({}, 29), ({"call_ids": "nine_alphanumerics"}, 9)])
def test_a_foreign_id_becomes_legal_on_call_and_result(client, can, length):
    messages = send(client, "chat", can=can, **loop(client, "a+b/" * 75)).body["messages"]
    assert messages[1]["tool_calls"][0]["id"] == messages[2]["tool_call_id"]
    assert len(messages[2]["tool_call_id"]) == length


def test_repeated_ids_become_distinct_for_anthropic():
    history = loop("chat", "functions.f:0")["messages"]
    sent = send("chat", "messages", messages=history + history[1:])
    blocks = [block for message in sent.body["messages"] for block in message["content"]]
    ids = [block["id"] for block in blocks if "id" in block]
    assert len(set(ids)) == 2
    assert [block["tool_use_id"] for block in blocks if "tool_use_id" in block] == ids


@pytest.mark.parametrize(
    ("client", "fields", "provider", "upstream", "expected", "declared"),
    [
        ("chat", {"reasoning_effort": "high"}, "responses", "gpt-5", {"reasoning": {"effort": "high"}}, False),
        ("chat", {"reasoning_effort": "max"}, "responses", "gpt-5", {"reasoning": {"effort": "high"}}, True),
        ("chat", {"reasoning_effort": "none"}, "responses", "gpt-5", {"reasoning": {"effort": "minimal"}}, True),
        ("chat", {"reasoning_effort": "high"}, "chat", "gpt-4.1", {"reasoning_effort": None}, True),
        (
            "chat",
            {"reasoning_effort": "high"},
            "messages",
            "claude-opus-5",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}},
            False,
        ),
        (
            "chat",
            {"reasoning_effort": "none"},
            "messages",
            "claude-sonnet-5-5",
            {"thinking": {"type": "between_tools"}},
            True,
        ),
        (
            "chat",
            {"reasoning_effort": "high", "max_tokens": 4000},
            "messages",
            "claude-sonnet-4-5",
            {"thinking": {"type": "enabled", "budget_tokens": 3000}},
            True,
        ),
        (
            "chat",
            {"reasoning_effort": "high", "max_tokens": 500},
            "messages",
            "claude-sonnet-4-5",
            {"thinking": None},
            True,
        ),
        (
            "chat",
            {"reasoning_effort": "low"},
            "gemini",
            "gemini-3-flash",
            {"generationConfig": {"thinkingConfig": {"thinkingLevel": "LOW"}}},
            False,
        ),
        (
            "chat",
            {"reasoning_effort": "low"},
            "gemini",
            "gemini-2.5-flash",
            {"generationConfig": {"thinkingConfig": {"thinkingBudget": 2048}}},
            True,
        ),
        (
            "messages",
            {"thinking": {"type": "enabled", "budget_tokens": 2000}},
            "chat",
            "local",
            {"reasoning_effort": "low"},
            True,
        ),
        (
            "messages",
            {"thinking": {"type": "enabled", "budget_tokens": 2000}},
            "messages",
            "claude-opus-5",
            {"thinking": {"type": "adaptive"}, "output_config": {"effort": "low"}},
            True,
        ),
        (
            "messages",
            {"thinking": {"type": "adaptive"}},
            "messages",
            "unknown",
            {"thinking": {"type": "adaptive"}},
            False,
        ),
        (
            "gemini",
            {"generation_config": {"top_k": 3, "thinking_config": {"thinking_level": "LOW"}}},
            "gemini",
            "gemini-2.5-flash",
            {"generationConfig": {"topK": 3, "thinkingConfig": {"thinkingBudget": 2048}}},
            True,
        ),
    ],
)
def test_thinking_follows_the_models_mode(client, fields, provider, upstream, expected, declared):
    sent = send(client, provider, upstream, **fields)
    assert {name: sent.body.get(name) for name in expected} == expected
    assert bool(sent.losses) == declared
