import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import zstandard

from tests.calls import KEY, OTHER_KEY, PROTOCOLS, ask, error_code, request
from tests.protocols.harness import tools
from tests.provider import Raw
from tests.replies import REPLIES, Answer
from tests.servers import eventually

AUTH = {"x-api-key": KEY}
LARGE_AND_DEEP = pytest.param(b" " * 2**19 + b'{"a":' * 300 + b"1" + b"}" * 300, id="large and deep")


def refused(response):
    assert response.headers["x-request-id"] == response.headers["request-id"]
    assert response.headers["x-should-retry"] == "false"
    return response.status_code, error_code(response.json())


@pytest.mark.parametrize("client", PROTOCOLS)
@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b'{"a":"\xff"}', b'{"a":' * 300 + b"1" + b"}" * 300, b"[" * 100_000, LARGE_AND_DEEP]
)
def test_a_body_that_cannot_be_read_gets_a_400(gateway, provider, client, body):
    response = gateway.http.post(request(client)[0], content=body, headers=AUTH)
    assert refused(response) == (400, "invalid_request")
    assert "JSON" in response.text
    assert provider.received == []


@pytest.mark.parametrize(
    ("client", "fields", "named"),
    [
        ("chat", {"messages": [{"role": "user", "content": 5}]}, "messages[0].content"),
        ("chat", {"messages": []}, "messages"),
        ("chat", {"temperature": "warm"}, "temperature"),
        ("chat", tools("chat", *map(str, range(2001))), "tools"),
        ("responses", {"input": [{"type": "function_call", "name": "f"}]}, "input[0].call_id"),
        ("messages", {"max_tokens": None}, "max_tokens"),
        ("messages", {"messages": [{"role": "robot", "content": "Hi"}]}, "messages[0].role"),
        ("gemini", {"contents": [{"parts": [{"text": 1}]}]}, "contents[0].parts[0].text"),
    ],
)
def test_a_wrong_field_is_named(gateway, provider, client, fields, named):
    response = ask(gateway, client, **fields)
    assert refused(response) == (400, "invalid_request")
    assert response.json()["error"]["message"].startswith(f"{named} ")
    assert provider.received == []


@pytest.mark.parametrize("client", PROTOCOLS)
def test_a_missing_or_wrong_key_gets_a_401(gateway, client):
    path, body = request(client)
    assert refused(gateway.http.post(path, json=body)) == (401, "missing_api_key")
    assert refused(ask(gateway, client, key="sk-wrong")) == (401, "invalid_api_key")


def test_only_gemini_takes_a_key_in_the_query(gateway, provider):
    for client, status in (("gemini", 200), ("chat", 401)):
        path, body = request(client)
        assert gateway.http.post(path, params={"key": KEY}, json=body).status_code == status
    assert KEY not in provider.last.path + gateway.output()


def test_an_unknown_model_gets_a_suggestion(gateway):
    response = ask(gateway, model="mesages")
    assert refused(response) == (400, "model_not_found")
    assert response.json()["error"]["did_you_mean"][0] == "messages"
    assert refused(gateway.http.get("/v1/models/mesages", headers=AUTH)) == (404, "model_not_found")


@pytest.mark.parametrize(("path", "hint"), [("/v1/v1/messages", "too many"), ("/chat/completions", "lacks its /v1")])
def test_a_wrong_base_url_is_explained(gateway, path, hint):
    response = gateway.http.post(path, json={}, headers=AUTH)
    assert refused(response) == (404, "unknown_endpoint")
    assert hint in response.text


@pytest.mark.parametrize(("encoding", "compress"), [("gzip", gzip.compress), ("zstd", zstandard.compress)])
def test_a_compressed_body_is_read_within_the_limit(gateway, provider, encoding, compress):
    path, body = request("chat")

    def post(data):
        return gateway.http.post(path, content=data, headers=AUTH | {"content-encoding": encoding})

    assert post(compress(json.dumps(body).encode())).status_code == 200
    assert refused(post(compress(b" " * 40_000_000))) == (413, "request_too_large")
    assert refused(post(b"not compressed")) == (400, "invalid_request")


def test_an_unknown_encoding_gets_a_415(gateway):
    assert refused(ask(gateway, headers={"content-encoding": "br"})) == (415, "unsupported_encoding")


def test_a_body_past_the_limit_gets_a_413(gateway):
    pieces = (b" " * 2**20 for _ in range(33))
    assert refused(gateway.http.post("/v1/messages", content=pieces, headers=AUTH)) == (413, "request_too_large")


def test_a_lone_surrogate_reaches_the_provider_as_a_replacement(gateway, provider):
    path, body = request("messages", text="cut \ud83d")
    assert gateway.http.post(path, content=json.dumps(body), headers=AUTH).status_code == 200
    assert provider.last.body["messages"][0]["content"] == "cut \ufffd"


def test_one_keys_unfinished_uploads_are_bounded_and_hinder_no_other_key(gateway, provider):
    head = f"POST /v1/messages HTTP/1.1\r\nx-api-key: {KEY}\r\ncontent-length: {32 * 2**20}\r\n\r\n".encode()

    def large(key=KEY):
        return ask(gateway, key=key, text="word " * 2_000_000)

    with ExitStack() as stack:
        for _ in range(4):
            upload = stack.enter_context(socket.create_connection(("127.0.0.1", gateway.http.base_url.port)))
            upload.sendall(head + b" " * 31 * 2**20)
        assert eventually(lambda: (response := large()).status_code == 429 and response).headers["retry-after"] == "1"
        assert (large(OTHER_KEY).status_code, ask(gateway).status_code) == (200, 200)
    eventually(lambda: large().is_success)


def test_admitted_requests_do_not_count_as_uploads(gateway, provider):
    path, body = request("chat", text="a" * 30 * 2**20)
    packed, headers = zstandard.compress(json.dumps(body).encode()), AUTH | {"content-encoding": "zstd"}

    def all_together():
        while len(provider.received) < 5:
            yield 0.05
        yield json.dumps(REPLIES["chat"](Answer("Fine."))[0]).encode()

    provider.script(lambda received: Raw(all_together()))
    with ThreadPoolExecutor(5) as pool:
        sent = [pool.submit(gateway.http.post, path, content=packed, headers=headers) for _ in range(5)]
        assert [each.result().status_code for each in sent] == [200] * 5
