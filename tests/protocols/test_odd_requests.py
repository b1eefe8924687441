"""Requests that are legal for their client, and that a plain translation would spoil or a provider refuse."""

import pytest

from protocols.failure import Failure
from protocols.reply import Reply
from protocols.translation import Return
from tests.calls import PROTOCOLS
from tests.protocols.harness import PNG, SCHEMA, loop, next_turn, output, send, tools
from tests.replies import SIGNATURE, Answer, chat_chunk, responses, sse

HELLO = {"role": "user", "content": "Hello"}
IMAGE = {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}
MARK = {"type": "ephemeral"}
WITHOUT_PREFILL = [("messages", "claude-opus-5"), ("gemini", "gemini-3.8-flash")]


def turns(sent):
    return sent.body.get("messages") or sent.body.get("contents") or sent.body["input"]


def severities(sent):
    return {loss.severity for loss in sent.fit.losses}


@pytest.mark.parametrize(("provider", "model"), [*WITHOUT_PREFILL, ("messages", "claude-sonnet-4-5")])
def test_a_responses_history_that_ends_with_the_models_words_is_answered(provider, model):
    """Codex sends this after a stream that broke between a message and its call."""
    sent = send("responses", provider, model, input=[HELLO, {"role": "assistant", "content": "Reading."}])
    assert (turns(sent)[-1]["role"], sent.losses["input"], severities(sent)) == ("user", "approximated", {"minor"})
    assert "Reading." in sent.text


@pytest.mark.parametrize("blank", ["", " \n"])
@pytest.mark.parametrize("client", ["chat", "messages"])
def test_a_blank_last_prompt_does_not_turn_the_answer_before_it_into_a_prefill(client, blank):
    history = [HELLO, {"role": "assistant", "content": "Hi."}, {"role": "user", "content": blank}]
    sent = send(client, "messages", messages=history)
    assert (turns(sent)[-1]["role"], sent.losses["messages"]) == ("user", "approximated")
    with pytest.raises(Failure, match="something to answer"):
        send(client, "messages", messages=history[2:])


@pytest.mark.parametrize("after", [[], [HELLO]])
@pytest.mark.parametrize(("client", "provider"), [("responses", "messages"), ("messages", "responses")])
def test_reasoning_that_led_to_nothing_is_not_sent_back(client, provider, after):
    reply = send(client, provider).whole(Answer(thought="Hm.", cut_by_limit=True))
    [(field, history)] = next_turn(client, reply).items()
    sent = send(client, provider, **{field: history[:2] + after})
    assert SIGNATURE not in sent.text
    assert (severities(sent), "dropped" in sent.losses.values()) == ({"minor"}, True)


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_reasoning_in_a_users_turn_reaches_no_other_protocol(provider):
    thought = {"type": "thinking", "thinking": "Hm.", "signature": SIGNATURE}
    requests = {
        "gemini": {"contents": [{"role": "user", "parts": [{"text": "Hello", "thoughtSignature": SIGNATURE}]}]},
        "messages": {"messages": [{"role": "user", "content": [thought, {"type": "text", "text": "Hello"}]}]},
    }
    for client in requests.keys() - {provider}:
        sent = send(client, provider, **requests[client])
        assert SIGNATURE not in sent.text
        assert sent.losses[sent.fit.client.spelling["state"]] == "dropped"


@pytest.mark.parametrize("provider", ["chat", "messages", "gemini"])
def test_an_image_in_an_opening_instruction_is_a_breaking_loss(provider):
    sent = send("responses", provider, input=[{"role": "developer", "content": [IMAGE]}, HELLO])
    assert "breaking" in severities(sent)


@pytest.mark.parametrize("provider", ["messages", "gemini"])
def test_what_only_openai_has_a_field_for_is_declared(provider):
    format = {"type": "json_schema", "name": "out", "description": "In Norwegian.", "schema": SCHEMA}
    said = [{"role": "user", "content": [IMAGE | {"detail": "low"}]}]
    sent = send("responses", provider, input=said, text={"format": format})
    assert sent.losses["input[].content[].detail"] == sent.losses["text.format.description"] == "dropped"


@pytest.mark.parametrize("provider", ["responses", "messages", "gemini"])
def test_a_call_cannot_be_required_without_tools(provider):
    with pytest.raises(Failure, match="tool_choice requires a call"):
        send("chat", provider, tool_choice="required")


@pytest.mark.parametrize(("prompt", "added"), [("Hello", True), ("Hello, in Json", False)])
def test_json_mode_toward_responses_says_json_in_the_input_itself(prompt, added):
    history = [{"role": "system", "content": "Answer in JSON."}, {"role": "user", "content": prompt}]
    sent = send("chat", "responses", messages=history, response_format={"type": "json_object"})
    assert "json" in str(turns(sent)).lower()
    assert len(turns(sent)) == 1 + added


@pytest.mark.parametrize("client", PROTOCOLS)
def test_gemini_2_gets_a_schema_beside_tools_as_an_instruction(client):
    sent = send(client, "gemini", "gemini-2.5-flash", **tools(client), **output(client))
    assert "responseMimeType" not in sent.text
    with pytest.raises(Failure, match="not valid JSON"):
        sent.whole(Answer("Oslo"))
    assert "responseMimeType" in send(client, "gemini", "gemini-2.5-flash", **output(client)).text


@pytest.mark.parametrize("client", ["messages", "responses", "gemini"])
def test_the_model_speaks_between_results_and_a_user_where_the_provider_insists(client):
    sent = send(client, "chat", can={"user_after_results": False}, **loop(client, image=True))
    assert [turn["role"] for turn in turns(sent)] == ["user", "assistant", "tool", "assistant", "user"]


def test_a_cache_mark_inside_a_result_moves_to_the_result():
    history = loop("chat")["messages"]
    history[-1]["content"] = [{"type": "text", "text": "rain", "cache_control": MARK}]
    [result] = turns(send("chat", "messages", messages=history))[-1]["content"]
    assert (result["cache_control"], result["content"]) == (MARK, "rain")


def test_settings_that_the_provider_would_refuse_are_fitted():
    assert send("messages", "chat", max_tokens=0).body["max_tokens"] == 1
    assert send("messages", "gemini", max_tokens=0).body["generationConfig"]["maxOutputTokens"] == 1
    assert "stop_sequences" not in send("chat", "messages", stop=["", "END"]).body


def test_claude_codes_output_limit_is_lowered_for_gemini():
    sent = send("messages", "gemini", "gemini-3.8-flash", max_tokens=128000)
    assert (sent.body["generationConfig"]["maxOutputTokens"], sent.losses["max_tokens"]) == (65536, "approximated")


def test_a_result_that_is_still_running_is_declared():
    history = loop("messages")["messages"]
    history[-1]["content"][0]["status"] = "running"
    assert send("messages", "chat", messages=history).losses["messages[].content[].status"] == "dropped"


def test_a_format_from_a_configuration_update_holds():
    sent = send("responses", "chat", input=[{"type": "configuration_update", **output("responses")}, HELLO])
    assert sent.body["response_format"]["json_schema"]["schema"] == SCHEMA


@pytest.mark.parametrize(
    "item",
    [
        {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {}},
        {"type": "apply_patch_call", "call_id": "c", "operation": {}},
        {"type": "mcp_approval_request", "name": "f"},
        {"type": "compaction", "encrypted_content": SIGNATURE},
    ],
)
def test_a_step_that_waits_for_the_client_is_not_checked_as_the_answer(item):
    reply = responses(Answer())[0] | {"output": [item | {"id": "x_1"}]}
    assert send("responses", "responses", **output("responses")).whole(reply)["status"] == "completed"


def test_the_answer_after_a_hosted_tool_is_checked_without_the_words_before_it():
    def reply(answer):
        before, after = (responses(Answer(text))[0] for text in ("Searching.", answer))
        return after | {"output": [*before["output"], {"type": "shell_call", "call_id": "c"}, *after["output"]]}

    sent = send("responses", "responses", **output("responses"))
    assert sent.whole(reply('{"city": "Oslo"}'))["status"] == "completed"
    with pytest.raises(Failure, match="broke the schema"):
        sent.whole(reply("{}"))


def test_hosted_work_that_overlaps_keeps_its_results():
    begun = [{"type": "mcp_call", "id": f"mcp_{index}", "status": "in_progress"} for index in range(2)]
    done = [item | {"status": "completed", "output": "rain"} for item in begun]
    whole, [created, _] = responses(Answer())
    steps = [
        {"type": f"response.output_item.{step}", "output_index": index, "item": item}
        for step, items in (("added", begun), ("done", done))
        for index, item in enumerate(items)
    ]
    end = {"type": "response.completed", "response": whole | {"output": done}}
    assert send("responses", "responses").stream([created, *steps, end])[-1]["response"]["output"] == done


@pytest.mark.parametrize(("reason", "read"), [("sensitive", "filter"), ("max_tokens", "length"), ("eos", "stop")])
def test_other_servers_finish_reasons_keep_their_meaning(reason, read):
    assert send("messages", "chat").fold([chat_chunk({"content": "Hi"}, reason)]).end.reason == read


def test_media_in_a_chat_reply_is_counted_as_lost():
    sent = send("messages", "chat")
    back = Return(sent.fit, sent.seals, Reply())
    back.feed(sse([chat_chunk({"images": [{"type": "image_url", "image_url": {"url": IMAGE["image_url"]}}]})]))
    assert back.reader.lost_blocks == 1


SEARCH = {"type": "file_search", "vector_store_ids": ["vs_other"]}


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        ("chat", {"tools": [SEARCH]}),
        ("responses", {"input": [HELLO, {"type": "configuration_update", "tools": {"add": [SEARCH]}}]}),
        ("responses", {"input": [{"type": "image_generation_call", "id": "ig_other"}, HELLO]}),
        ("gemini", {"contents": {"parts": {"fileData": {"fileUri": "https://storage.cloud.google.com/b/other"}}}}),
    ],
)
def test_every_way_of_naming_what_a_provider_holds_is_noticed(client, fields):
    assert send(client, client, **fields).fit.request.held


def test_reasoning_is_never_looked_up_by_an_id_that_the_caller_chose():
    for more in ({"execution": "server"}, {"content": [{"type": "reasoning_text", "text": "Hm."}]}):
        item = {"type": "reasoning", "id": "rs_other", "summary": []} | more
        assert "rs_other" not in send("responses", "responses", input=[item, HELLO]).text


@pytest.mark.parametrize(
    "part",
    [
        {"text": "Hello", "fileData": {"fileUri": "files/other"}},
        {"file_data": {"fileUri": "files/other"}, "fileData": {"fileUri": "https://example.com/a.png"}},
    ],
)
def test_a_gemini_part_cannot_hide_a_second_content(part):
    with pytest.raises(Failure, match=r"contents\[0\].parts\[0\]"):
        send("gemini", "gemini", contents=[{"parts": [part]}])


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_provider_that_ignores_a_choice_of_none_gets_no_tools(provider):
    sent = send("chat", provider, can={"none_choice": False}, tool_choice="none", **tools("chat"))
    assert "weather" not in sent.text
    assert sent.losses == {"tool_choice": "emulated"}


def test_a_native_history_that_is_put_in_order_keeps_a_calls_further_result():
    *history, result = loop("chat")["messages"]
    sent = send("chat", "chat", messages=[*history, HELLO, result, result | {"content": "and wind"}])
    assert [message["content"] for message in sent.body["messages"][-3:]] == [result["content"], "and wind", "Hello"]
