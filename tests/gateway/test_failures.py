import json
import socket
import sys

import httpx
import pytest

from tests import servers
from tests.calls import KEY, PAIRS, PROTOCOLS, PROVIDER_KEY, ask, configuration, error_code, frames, request
from tests.provider import Raw, as_json, error
from tests.replies import REPLIES, Answer, chat_chunk, sse

LONG = Answer("A reply that is long enough to be cut in half.")


def half_of(protocol):
    whole = REPLIES[protocol](LONG)[1]
    return sse(whole[: len(whole) // 2])


@pytest.mark.parametrize("reset", [False, True])
@pytest.mark.parametrize(("client", "model"), PAIRS)
def test_a_cut_stream_ends_in_the_clients_own_error_and_is_not_retried(gateway, provider, client, model, reset):
    provider.script(Raw([half_of(model), 0.05], reset=reset))
    response = ask(gateway, client, model, stream=True)
    assert (response.status_code, error_code(frames(response.content)[-1])) == (200, "stream_cut")
    assert len(provider.received) == 1


def test_a_failed_stream_leaves_a_failed_record_with_estimated_usage(gateway, provider):
    provider.script(Raw([half_of("chat"), 0.05, sse([{"error": {"message": "melted", "type": "server_error"}}])]))
    record = gateway.record(ask(gateway, stream=True), KEY)
    assert (record["state"], record["error"]["message"], record["usage"]["estimated"]) == ("failed", "melted", True)
    assert record["usage"]["output_tokens"] > 0


def test_an_error_before_any_content_keeps_a_real_status(gateway, provider):
    provider.script(
        Raw([sse([chat_chunk({"role": "assistant"}), {"error": {"message": "No.", "type": "invalid_request_error"}}])])
    )
    assert ask(gateway, "messages", stream=True).status_code == 400


def test_each_client_gets_the_in_stream_error_that_it_acts_on(gateway, provider):
    def last_line(client, kind):
        provider.script(Raw([half_of("chat"), 0.05, sse([{"error": {"message": "No.", "type": kind}}])]))
        return ask(gateway, client, stream=True).text.strip().rpartition("\n\n")[2]

    assert last_line("messages", "overloaded_error").startswith("event: error\n")
    assert last_line("gemini", "overloaded_error").startswith('{"error":{"code":503')
    assert '"code":"server_error"' in last_line("responses", "overloaded_error")
    assert '"code":"invalid_prompt"' in last_line("responses", "invalid_request_error")
    assert "try again in 1s" in last_line("responses", "rate_limit_error")


@pytest.mark.parametrize("client", PROTOCOLS)
def test_an_overflow_takes_the_form_that_makes_a_client_compact(gateway, provider, client):
    provider.script(error(400, "the request exceeds the available context size"))
    response = ask(gateway, client)
    assert (response.status_code, error_code(response.json())) == (400, "context_length_exceeded")
    assert response.json()["error"]["message"].startswith("prompt is too long") == (client == "messages")


@pytest.mark.parametrize(("headers", "expected"), [({"retry_after": "30"}, "30"), ({}, "1")])
def test_every_429_has_retry_after(gateway, provider, headers, expected):
    provider.script(error(429, **headers))
    response = ask(gateway)
    assert (response.status_code, response.headers["retry-after"]) == (429, expected)


def test_a_refused_provider_key_is_a_502_that_does_not_quote_it(gateway, provider):
    provider.script(error(401, f"Incorrect API key: {PROVIDER_KEY}"))
    response = ask(gateway)
    assert (response.status_code, error_code(response.json())) == (502, "provider_refused_key")
    assert PROVIDER_KEY not in response.text + str(gateway.record(response, KEY))


def test_a_quotation_reaches_the_caller_and_not_the_record(gateway, provider):
    provider.script(error(400, "Cannot parse 'my private plan' in 'messages', near the secret garden gate"))
    response = ask(gateway, text="my private plan is at the secret garden gate")
    assert "my private plan" in response.text
    assert gateway.record(response, KEY)["error"]["message"] == "Cannot parse '[text]' in 'messages', near [text]"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    "reply",
    [Raw([b"<html>Hello</html>"], headers={"content-type": "text/html"}), as_json({}), Raw([b"data: \xff{\n\n"])],
)
def test_a_reply_that_is_not_one_is_a_502(gateway, provider, stream, reply):
    provider.script(reply)
    assert ask(gateway, stream=stream).status_code == 502


def test_a_whole_reply_to_a_streamed_request_is_streamed(gateway, provider):
    provider.script(as_json(REPLIES["chat"](Answer("Whole."))[0]))
    assert frames(ask(gateway, "messages", stream=True).content)[2]["delta"]["text"] == "Whole."


@pytest.mark.parametrize(
    ("stream", "reply"), [(False, Raw([], wait=60)), (True, Raw([], wait=60)), (True, Raw([half_of("chat"), 60]))]
)
def test_a_hang_up_closes_the_providers_connection(gateway, provider, stream, reply):
    provider.script(reply)
    path, body = request("chat", stream=stream)
    data = json.dumps(body)
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port)) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nhost: x\r\nx-api-key: {KEY}\r\ncontent-length: {len(data)}\r\n\r\n{data}".encode()
        )
        servers.eventually(lambda: provider.received)
        head = connection.recv(4000).decode() if reply.steps else ""
    servers.eventually(lambda: provider.last.hung_up)
    if head:
        record = gateway.record(head.partition("x-request-id: ")[2].split()[0], KEY)
        assert (record["state"], record["usage"]["estimated"]) == ("disconnected", True)


def test_an_emulated_stop_ends_the_providers_call(gateway, provider):
    provider.script(Raw([half_of("responses"), 60]))
    response = ask(gateway, "chat", "responses", stream=True, stop="ply")
    assert "".join(frame["choices"][0]["delta"].get("content", "") for frame in frames(response.content)) == "A re"
    servers.eventually(lambda: provider.last.hung_up)


IMPATIENT = (
    "import sys, django; django.setup(); from gateway import cli; from gateway.steps import delivery;"
    "delivery.HOLD_SECONDS, delivery.KEEP_ALIVE_SECONDS = 0.2, 0.1; cli.main()"
)


def test_silence_is_filled_in_each_clients_own_way(provider):
    def command(port):
        return [sys.executable, "-c", IMPATIENT, "serve", "--port", port]

    stream = sse(REPLIES["chat"](Answer("Late, and whole."))[1])
    provider.script(Raw([stream[:450], 0.6, stream[450:]], wait=0.6))
    with servers.serve(env={"DJANGO_SETTINGS_MODULE": "gateway.settings"}, command=command) as gateway:
        gateway.apply(configuration(provider.url))
        servers.eventually(lambda: gateway.http.get("/v1/models", headers={"x-api-key": KEY}).is_success)
        texts = {client: ask(gateway, client, stream=True).text for client in PROTOCOLS}
    assert texts["chat"].startswith(": keep-alive\n\n")
    assert texts["messages"].startswith("event: ping\n")
    assert texts["gemini"].startswith("\n")
    assert 0 < texts["responses"].index("response.created") < texts["responses"].index('data: {"type":"ping"}')
    for text in texts.values():
        assert "ole." in str(frames(text.encode()))
        assert '"error":{' not in text
