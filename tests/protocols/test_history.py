import json

import pytest

from protocols.failure import Failure
from tests.calls import PAIRS, PROTOCOLS
from tests.protocols.harness import PNG, loop, send, tools

HELLO = {"role": "user", "content": "Hello"}
MARK = {"type": "ephemeral"}


def kinds(sent):
    return [(message["role"], [block["type"] for block in message["content"]]) for message in sent.body["messages"]]


def test_calls_share_a_turn_and_results_come_first_in_the_order_of_their_calls():
    made = [{"type": "function_call", "call_id": id, "name": "f", "arguments": ""} for id in "ab"]
    results = [{"type": "function_call_output", "call_id": id, "output": id} for id in "ba"]
    history = [HELLO, {"role": "assistant", "content": ""}, *made, {"role": "user", "content": "Hurry."}, *results]
    expected = [("user", ["text"]), ("assistant", ["tool_use"] * 2), ("user", ["tool_result", "tool_result", "text"])]
    assert kinds(send("responses", "messages", input=history)) == expected
    _, _, answers, after = send("responses", "gemini", input=history).body["contents"]
    assert [part["functionResponse"]["response"] for part in answers["parts"]] == [{"output": "a"}, {"output": "b"}]
    assert after["parts"] == [{"text": "Hurry."}]


def test_a_native_history_is_repaired_too():
    history = loop("messages")["messages"]
    history[0]["content"] = [{"type": "text", "text": "Hello"}]
    history[1]["content"].insert(0, {"type": "text", "text": ""})
    history[2]["content"].insert(0, {"type": "text", "text": "Here:", "of_tomorrow": 1})
    sent = send("messages", "messages", messages=history)
    assert kinds(sent)[1:] == [("assistant", ["tool_use"]), ("user", ["tool_result", "text"])]
    assert "of_tomorrow" in sent.text


@pytest.mark.parametrize("client", PROTOCOLS)
@pytest.mark.parametrize(("removed", "code"), [(1, "orphaned_tool_result"), (2, "unanswered_tool_call")])
def test_a_broken_link_is_refused_with_its_place(client, removed, code):
    [(name, history)] = loop(client).items()
    del history[removed]
    with pytest.raises(Failure) as caught:
        send(client, client, **{name: history})
    assert (caught.value.code, caught.value.param) == (code, f"{name}[1]")


@pytest.mark.parametrize(("client", "provider"), [pair for pair in PAIRS if pair[0] != "chat"])
def test_an_image_in_a_result_stays_an_image(client, provider):
    sent = send(client, provider, **loop(client, image=True))
    assert sent.text.count(PNG) == 1
    assert {"chat": "image_url", "responses": "input_image", "messages": '"image"', "gemini": "inlineData"}[
        provider
    ] in sent.text
    if provider == "chat":
        assert [message["role"] for message in sent.body["messages"]] == ["user", "assistant", "tool", "user"]


@pytest.mark.parametrize(
    ("provider", "sign"), [("responses", "input_file"), ("messages", "document"), ("gemini", "application/pdf")]
)
def test_a_pdf_is_carried(provider, sign):
    file = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERg=="}}
    sent = send("chat", provider, messages=[{"role": "user", "content": [file]}])
    assert sign in sent.text
    assert "JVBERg==" in sent.text
    assert sent.losses == {}


def test_input_that_cannot_be_carried_is_a_breaking_loss():
    audio = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "wav"}}
    [loss] = send("chat", "messages", messages=[{"role": "user", "content": [audio]}]).fit.losses
    assert (loss.field, loss.severity) == ("messages[].content[].input_audio", "breaking")


@pytest.mark.parametrize(
    ("provider", "upstream", "role"),
    [
        ("responses", None, "developer"),
        ("chat", None, "user"),
        ("messages", "claude-sonnet-4-5", "user"),
        ("messages", "claude-opus-5", "system"),
    ],
)
def test_a_late_instruction_stays_in_its_place(provider, upstream, role):
    history = [HELLO, {"role": "assistant", "content": "Hi."}, HELLO, {"role": "system", "content": "In French."}]
    sent = send("messages", provider, upstream, messages=history)
    last = (sent.body.get("messages") or sent.body["input"])[-1]
    assert (last["role"], "In French." in json.dumps(last)) == (role, True)
    assert sent.losses == ({"messages[].role": "approximated"} if role == "user" else {})


def test_an_instruction_for_one_turn_ends_with_that_turn():
    brief = {"role": "system", "content": "In French.", "clear_at": "next_user_message"}
    assert "French" in send("messages", "chat", messages=[HELLO, brief]).text
    assert (
        "French"
        not in send("messages", "chat", messages=[HELLO, brief, {"role": "assistant", "content": "Salut."}, HELLO]).text
    )


def test_a_failed_result_says_so():
    history = loop("messages")["messages"]
    history[2]["content"][0]["is_error"] = True
    assert send("messages", "chat", messages=history).body["messages"][2]["content"] == "Error: rain"
    assert '{"error": "rain"}' in send("messages", "gemini", messages=history).text


def without_marks(value):
    if isinstance(value, dict):
        return {name: without_marks(child) for name, child in value.items() if name != "cache_control"}
    return [without_marks(child) for child in value] if isinstance(value, list) else value


@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_a_longer_conversation_keeps_the_bytes_of_its_prefix(client, provider):
    [(name, history)] = loop(client, "odd/id").items()
    longer = history + loop(client, "another/id")[name][1:]
    before, after = (
        without_marks(send(client, provider, **tools(client), **{name: turns}).body) for turns in (history, longer)
    )
    turns = next(name for name in ("messages", "input", "contents") if name in before)
    assert json.dumps(after | {turns: after[turns][: len(before[turns])]}) == json.dumps(before)


def test_claude_codes_billing_line_reaches_only_anthropics_protocol():
    system = [{"type": "text", "text": text} for text in ("x-anthropic-billing-header: v=1;", "Be brief.")]
    assert send("messages", "chat", system=system).body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert send("messages", "messages", system=system).body["system"] == system


def test_marks_are_added_only_to_a_continuing_conversation_and_can_be_turned_off():
    assert "cache_control" not in send("chat", "messages", **tools("chat")).text
    assert send("chat", "messages", **tools("chat"), **loop("chat")).text.count("cache_control") == 3
    assert "cache_control" not in send("chat", "messages", can={"automatic_cache_marks": False}, **loop("chat")).text


def test_a_clients_marks_keep_their_lifetimes_within_the_limit_of_four():
    marked = [{"type": "text", "text": f"Part {i}", "cache_control": MARK | {"ttl": "1h"}} for i in range(5)]
    sent = send("chat", "messages", messages=[{"role": "user", "content": marked}, *loop("chat")["messages"][1:]])
    assert (sent.text.count("cache_control"), sent.text.count('"1h"')) == (4, 4)
    assert sent.losses == {"cache_control": "dropped"}
