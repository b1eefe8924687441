import socket
import sqlite3
from urllib.parse import urlsplit

import openai
import pytest

from tests.calls import KEY, ask
from tests.protocols.harness import next_turn, tools
from tests.provider import as_json, error
from tests.replies import SIGNATURE, Answer
from tests.servers import eventually
from tests.state.conftest import FORGETFUL_KEY

LONG_AGO = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Long ago"}]


def said(provider):
    return [message["content"].rpartition("\n")[2] for message in provider.last.body["messages"]]


def test_a_count_includes_the_history_that_the_provider_holds(client, provider):
    first = client.responses.create(model="held", input="Long ago")
    provider.script(as_json({"input_tokens": 9}))
    client.responses.input_tokens.count(model="held", input="Now", previous_response_id=first.id)
    assert b"Long ago" in provider.last.raw


def test_a_compacted_conversation_goes_on_from_its_summary(client, provider):
    id = client.conversations.create(items=LONG_AGO).id
    provider.script(Answer("In short."), Answer("Fine."))
    client.responses.create(model="chat", conversation=id, input=[{"type": "compaction_trigger"}])
    client.responses.create(model="chat", conversation=id, input="Now")
    assert said(provider) == ["Be brief.", "In short.", "Now"]
    assert "Long ago" in client.conversations.items.list(id).to_json()


def test_a_conversation_that_overflowed_is_not_summarised_again(client, provider):
    id = client.conversations.create(items=LONG_AGO).id
    provider.script(error(400, "prompt is too long"), Answer("In short."), Answer("Fine."))
    for prompt in ("Now", "Next"):
        client.responses.create(model="chat", conversation=id, input=prompt, truncation="auto")
    assert said(provider) == ["Be brief.", "In short.", "Now", "Fine.", "Next"]


def test_a_history_is_compacted_in_the_background_too(client, provider):
    queued = client.responses.create(model="chat", input=[*LONG_AGO, {"type": "compaction_trigger"}], background=True)
    assert eventually(lambda: client.responses.retrieve(queued.id).output)[0].type == "compaction"


def test_odd_items_of_a_conversation_are_kept_or_refused(client):
    id = client.conversations.create(items=[{"role": "user", "content": "Hi", "id": "a\0b"}]).id
    assert [item.id for item in client.conversations.items.list(id)] == ["a\0b"]
    with pytest.raises(openai.BadRequestError, match=r"items\[0\]"):
        client.conversations.create(items=[{"type": "message", "execution": "server"}])


def test_an_odd_item_does_not_spoil_the_chain(client):
    first = client.responses.create(model="responses", input=[{"type": "new_output", "call_id": []}])
    assert client.responses.create(model="responses", input="Now", previous_response_id=first.id).output_text


def test_no_reasoning_is_kept_for_a_tenant_that_forbids_storage(site, provider):
    provider.script(Answer(calls=[("weather", {"city": "Oslo"})], thought="Private."))
    first = ask(site, "chat", "messages", key=FORGETFUL_KEY, **tools("chat"))
    assert "messages[].reasoning_content=dropped" in first.headers["x-candor-losses"]
    ask(site, "chat", "messages", key=FORGETFUL_KEY, **tools("chat"), **next_turn("chat", first.json()))
    assert (len(provider.received), SIGNATURE.encode() in provider.last.raw) == (2, False)


def test_a_hang_up_during_the_upload_leaves_a_record(alone):
    cut = "state = 'disconnected' AND requested_model = ''"

    def records():
        with sqlite3.connect(alone.home / "candor.sqlite3") as database:
            return database.execute(f"SELECT count(*) FROM telemetry_requestrecord WHERE {cut}").fetchone()[0]

    before = records()
    with socket.create_connection(("127.0.0.1", urlsplit(alone.url).port)) as connection:
        connection.sendall(f"POST /v1/responses HTTP/1.1\r\nhost: a\r\nx-api-key: {KEY}\r\n".encode())
        connection.sendall(b"content-length: 100\r\nexpect: 100-continue\r\n\r\n")
        assert b"100 Continue" in connection.recv(100)  # so the gateway has begun to read the body
    eventually(lambda: records() == before + 1)


@pytest.mark.parametrize("model", ["held", "responses", "messages"])
def test_a_compaction_threshold_is_carried_or_declared(alone, provider, model):
    management = [{"type": "compaction", "compact_threshold": 5000}]
    losses = ask(alone, "responses", model, context_management=management).headers.get("x-candor-losses")
    strict = ask(alone, "responses", model, context_management=management, headers={"x-candor-loss-policy": "strict"})
    if model == "held":
        assert (losses, strict.status_code, provider.last.body["context_management"]) == (None, 200, management)
    else:
        assert losses == "context_management=emulated, context_management[].compact_threshold=approximated"
        assert strict.json()["error"]["param"] == "context_management[].compact_threshold"


@pytest.mark.parametrize("name", ["input", "previous_response_id", "conversation", "background", "store", "model"])
def test_a_field_of_the_wrong_type_is_named(alone, name):
    refused = alone.http.post("/v1/responses", json={"model": "chat", name: 7}, headers={"x-api-key": KEY})
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, name)
