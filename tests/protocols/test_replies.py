import json

import pytest

from protocols.failure import Failure
from protocols.provider_errors import read_error_body
from tests.calls import PROTOCOLS
from tests.protocols.harness import send
from tests.replies import REPLIES, Answer, chat_chunk, gemini_chunk


def test_cached_input_is_counted_in_the_clients_own_way():
    usage = send("messages", "chat").whole(Answer("Hi", input=5000, cached=4200))["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (800, 4200)


def test_geminis_thoughts_count_as_output():
    usage = send("chat", "gemini").whole(Answer("Hi", output=500, reasoning=470))["usage"]
    assert (usage["completion_tokens"], usage["completion_tokens_details"]["reasoning_tokens"]) == (500, 470)


def test_reasoning_that_a_chat_provider_counts_apart_is_output():
    usage = {
        "prompt_tokens": 10,
        "completion_tokens": 3,
        "total_tokens": 33,
        "completion_tokens_details": {"reasoning_tokens": 20},
    }
    assert send("chat", "chat").fold([chat_chunk({"content": "Hi"}, "stop", usage=usage)]).end.usage.output_tokens == 23


@pytest.mark.parametrize(
    ("given", "counts"), [(None, (6, 10)), ({"prompt_tokens": 50, "completion_tokens": 0}, (50, 10))]
)
def test_only_absent_usage_is_estimated_and_it_is_flagged(given, counts):
    usage = send("chat", "chat").fold([chat_chunk({"content": "x" * 40}, "stop", usage=given)]).end.usage
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (*counts, True)


def with_extras(value):
    """Puts an unknown field into every object that is not a tool's input."""
    if isinstance(value, list):
        return [with_extras(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: child if name in ("input", "args", "function") else with_extras(child) for name, child in value.items()
    } | {"x_new": 1}


@pytest.mark.parametrize("name", PROTOCOLS)
def test_a_native_reply_keeps_unknown_fields_and_echoes_the_requested_model(name):
    whole = with_extras(REPLIES[name](Answer("Hi", [("f", {})], "hm"))[0])
    written = json.dumps(send(name, name).whole(whole))
    assert written.count("x_new") == json.dumps(whole).count("x_new")
    assert '"asked"' in written


@pytest.mark.parametrize("name", PROTOCOLS)
def test_an_unknown_event_passes_natively_and_is_skipped_elsewhere(name):
    frames = REPLIES[name](Answer("Hello there"))[1]
    frames.insert(2, {"type": "of_tomorrow"})
    assert "of_tomorrow" in json.dumps(send(name, name).stream(frames))
    other = "messages" if name == "chat" else "chat"
    assert "of_tomorrow" not in json.dumps(send(other, name).stream(frames))


def test_logprobs_and_further_choices_pass_natively():
    first, second = chat_chunk({"content": "a"}, "stop"), chat_chunk({"content": "b"}, "stop")
    first["choices"][0]["logprobs"], second["choices"][0]["index"] = {"content": [1]}, 1
    choices = [frame["choices"][0] for frame in send("chat", "chat", n=2).stream([first, second])]
    assert [(c["index"], c["delta"]["content"], c.get("logprobs")) for c in choices[1:3]] == [
        (0, "a", {"content": [1]}),
        (1, "b", None),
    ]


def test_a_hosted_tools_blocks_pass_natively():
    frames = REPLIES["messages"](Answer(calls=[("web_search", {"query": "x"})]))[1]
    frames[1]["content_block"]["type"] = "server_tool_use"
    assert send("messages", "messages").stream(frames)[1:-2] == frames[1:-2]


def test_geminis_own_failure_is_an_error_for_other_clients():
    frames = [gemini_chunk([], "MALFORMED_FUNCTION_CALL")]
    assert send("gemini", "gemini").stream(frames)[-1]["candidates"][0]["finishReason"] == "MALFORMED_FUNCTION_CALL"
    with pytest.raises(Failure, match="MALFORMED_FUNCTION_CALL"):
        send("chat", "gemini").stream(frames)


def test_a_blocked_prompt_is_a_filter():
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}}
    assert send("chat", "gemini").whole(blocked)["choices"][0]["finish_reason"] == "content_filter"


def test_a_bare_error_at_the_end_of_a_stream_is_read():
    with pytest.raises(Failure, match="too busy") as caught:
        send("chat", "gemini").stream([b'{\n "error": {"code": 503, "message": "too busy"}\n}\n'])
    assert caught.value.status == 503


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        (400, {"error": {"message": "prompt is too long: 9 tokens > 8 maximum"}}, (400, "context_length_exceeded")),
        (
            500,
            {"error": {"message": "the request exceeds the available context size"}},
            (400, "context_length_exceeded"),
        ),
        (400, {"message": "Prompt is too large for model with 8 tokens"}, (400, "context_length_exceeded")),
        (400, {"error": "This model's maximum prompt length is 8"}, (400, "context_length_exceeded")),
        (400, {"error": {"message": "the name is too long"}}, (400, "provider_rejected_request")),
        (429, {"error": {"message": "reduce the length of the messages"}}, (429, "rate_limit_exceeded")),
        (429, {"error": {"message": "pay up", "type": "insufficient_quota"}}, (502, "provider_refused_key")),
        (401, {"error": {"message": "bad key"}}, (502, "provider_refused_key")),
        (400, [{"error": {"message": "API key not valid."}}], (502, "provider_refused_key")),
        (404, "<h1>Not found</h1>", (502, "provider_misconfigured")),
        (529, {"error": {"type": "overloaded_error"}}, (529, "provider_overloaded")),
    ],
)
def test_provider_errors_are_classified(status, body, expected):
    failure = read_error_body(status, (body if isinstance(body, str) else json.dumps(body)).encode(), {})
    assert (failure.status, failure.code) == expected
