"""Fields, reasons and errors mean here what the SDKs' types and the providers' documentation say they mean."""

from typing import get_args

import pytest
from openai.types.responses import ResponseError

from protocols.failure import Failure
from protocols.provider_errors import read_error, read_error_body
from tests import calls
from tests.protocols.harness import protocol, send
from tests.replies import REPLIES, Answer, chat_chunk

HELLO = {"role": "user", "content": "Hello"}
PDF = {"inlineData": {"mimeType": "application/pdf", "data": "JVBERg=="}}


def read(client, fields):
    return protocol(client).read_request(calls.request(client)[1] | fields, False)


def severity(sent, field):
    [found] = [loss.severity for loss in sent.fit.losses if loss.field.endswith(field)]
    return found


@pytest.mark.parametrize(
    ("client", "fields", "field", "expected"),
    [
        ("messages", {"compaction": {"type": "summarize"}}, "compaction", "breaking"),
        ("responses", {"image": {"context_compression": "enabled"}}, "image", "minor"),
        ("gemini", {"generationConfig": {"translationConfig": {"targetLanguageCode": "fr"}}}, "Config", "breaking"),
        *(
            ("gemini", {"contents": [{"parts": [PDF | {name: choice}]}]}, "Metadata", "breaking")
            for name, choice in [
                ("documentMetadata", {"endPage": 2}),
                ("audio_metadata", {"endOffset": "2s"}),
                ("spreadsheetMetadata", {"sheetIndex": 2}),
            ]
        ),
    ],
)
def test_a_loss_is_breaking_only_where_the_answer_depends_on_it(client, fields, field, expected):
    assert severity(send(client, "chat", **fields), field) == expected


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        *(
            (client, field)
            for client in ("chat", "responses", "messages")
            for field in ({"models": ["dearer"]}, {"provider": {"only": ["x"]}}, {"plugins": [{"id": "web"}]})
        ),
        ("responses", {"tools": [{"type": "image_generation", "model": "dearer"}]}),
        ("messages", {"service_tier": "priority"}),
        ("messages", {"user_profile_id": "another"}),
        ("gemini", {"generationConfig": {"modelConfig": {"featureSelectionPreference": "PRIORITIZE_QUALITY"}}}),
        ("gemini", {"toolConfig": {"functionCallingConfig": {"streamFunctionCallArguments": True}}}),
    ],
)
def test_these_need_the_operators_leave(client, fields):
    assert read(client, fields).guarded


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        ("messages", {"resumption": {"type": "disabled"}, "service_tier": "standard_only"}),
        ("responses", {"access_programs": {"cyber": "standard"}, "tools": [{"type": "image_generation"}]}),
        ("chat", {"audio": {"voice": "alloy", "format": "mp3"}}),
    ],
)
def test_these_need_none(client, fields):
    request = read(client, fields)
    assert request.guarded == request.held == []


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        ("chat", {"audio": {"voice": {"id": "voice_1"}, "format": "mp3"}}),
        ("responses", {"tools": [{"type": "mcp", "server_label": "inside", "tunnel_id": "tunnel_1"}]}),
        ("gemini", {"outputConfig": {"outputUriPrefix": "gs://the-operators/"}}),
    ],
)
def test_these_name_what_the_provider_holds(client, fields):
    assert read(client, fields).held


EFFORT_ALONE = {"role": "system", "output_config": {"effort": "low"}}


def test_a_system_message_may_set_the_effort_and_say_nothing():
    def sent(provider):
        return send("messages", provider, messages=[HELLO, EFFORT_ALONE]).body

    assert send("messages", "messages", "claude-opus-5-6", messages=[HELLO, EFFORT_ALONE]).body["messages"] == [
        HELLO,
        EFFORT_ALONE,
    ]
    assert (len(sent("responses")["input"]), sent("responses")["reasoning"]["effort"]) == (1, "low")


@pytest.mark.parametrize("provider", calls.PROTOCOLS)
def test_no_provider_gets_an_empty_turn_for_it(provider):
    can = {"late_instructions": False}
    body = send("messages", provider, can=can, messages=[HELLO, EFFORT_ALONE]).body
    assert len(body.get("messages") or body.get("input") or body["contents"]) == 1


@pytest.mark.parametrize("message", [{"role": "system"}, EFFORT_ALONE | {"role": "user"}])
def test_any_other_message_needs_content(message):
    with pytest.raises(Failure, match="content is required"):
        send("messages", "messages", messages=[HELLO, message])


def test_a_named_output_needs_no_call_on_responses():
    items = [HELLO, {"type": "function_call_output", "name": "watcher", "output": "It changed."}]
    assert send("responses", "responses", input=items).body["input"] == items
    assert severity(send("responses", "chat", input=items), "input[]") == "breaking"


def test_a_generation_that_was_stopped_is_no_success():
    sent = send("messages", "chat")
    assert sent.fold([chat_chunk({"content": "and and"}, "repetition"), "[DONE]"]).end.reason == "unfinished"
    with pytest.raises(Failure, match="aborted"):
        sent.fold([chat_chunk({"content": "Half"}, "aborted"), "[DONE]"])


@pytest.mark.parametrize("code", get_args(ResponseError.model_fields["code"].annotation))
def test_a_failed_response_is_retried_only_where_the_provider_is_at_fault(code):
    with pytest.raises(Failure) as raised:
        send("chat", "responses").fold([{"type": "response.failed", "response": {"error": {"code": code}}}])
    providers = code in ("server_error", "rate_limit_exceeded", "vector_store_timeout")
    assert (raised.value.retryable, raised.value.status != 400) == (providers, providers)


@pytest.mark.parametrize("kind", ["authentication_error", "billing_error", "permission_error"])
def test_a_refused_account_is_known_inside_a_stream_too(kind):
    assert read_error({"type": "error", "error": {"type": kind}}).code == "provider_refused_key"


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after-ms": "soon", "retry-after": "3"}, 3),
        ({"retry-after": "Mon, 04 Jan 2027 10:00:30 GMT", "date": "Mon, 04 Jan 2027 10:00:00 GMT"}, 30),
        ({"retry-after": "soon", "date": "Mon, 04 Jan 2027 10:00:00 GMT"}, None),
    ],
)
def test_a_wait_is_read_in_each_form_that_the_sdks_obey(headers, seconds):
    assert read_error_body(429, b"{}", headers).retry_after == seconds


def test_the_providers_own_count_of_billable_searches_is_used():
    whole, _ = REPLIES["responses"](Answer("Found."))
    whole["tool_usage"] = {"web_search": {"num_requests": 3}}
    assert send("responses", "responses").fold_whole(whole).end.usage.web_searches == 3


def test_an_advisors_turn_counts_as_a_tool_with_a_fee():
    whole, _ = REPLIES["messages"](Answer("Advised."))
    whole["usage"]["iterations"] = [{"type": "message"}, {"type": "advisor_message", "input_tokens": 900}]
    assert send("messages", "messages").fold_whole(whole).end.usage.other_tool_calls == 1
