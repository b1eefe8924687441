import json
import signal
import sqlite3

import openai
import pytest

from tests import servers
from tests.calls import KEY, OTHER_KEY, PROTOCOLS, ask, configuration
from tests.protocols.harness import tools
from tests.provider import as_json, error
from tests.replies import SIGNATURE, Answer
from tests.sdks import openai_client
from tests.state.conftest import FORGETFUL_KEY


def continuation(site, response):
    return site.record(response.id.removeprefix("resp_"), KEY)["continuation"]


def refusal(call, *arguments, **fields):
    with pytest.raises(openai.APIStatusError) as caught:
        call(*arguments, **fields)
    return caught.value.status_code, caught.value.code


@pytest.mark.parametrize("model", PROTOCOLS)
def test_replay_keeps_calls_results_and_reasoning_but_not_instructions(site, client, provider, model):
    provider.script(Answer(calls=[("weather", {"city": "Oslo"})], thought="Look it up."), Answer("Rain."))
    with client.responses.stream(model=model, input="First", instructions="Only now.", **tools("responses")) as events:
        first = events.get_final_response()
    result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "wet"}
    second = client.responses.create(model=model, input=[result], previous_response_id=first.id)
    sent = provider.last.raw.decode()
    assert (second.output_text, second.previous_response_id) == ("Rain.", first.id)
    assert all(word in sent for word in ("First", "Oslo", "wet", "Look it up." if model == "chat" else SIGNATURE))
    assert not any(word in sent for word in ("Only now.", "resp_", "rs_up", "fc_up"))
    assert continuation(site, second) == "replay"


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_stored_response_is_retrieved_paged_counted_and_deleted(client, provider, model):
    said = [{"role": "user", "content": f"Line {number}"} for number in range(5)]
    response = client.responses.create(model=model, input=said, metadata={"a": "b"})
    assert client.responses.retrieve(response.id) == response
    assert response.metadata == {"a": "b"}
    items = client.responses.input_items.list(response.id, limit=2)
    assert (len(items.data), items.has_more) == (2, True)
    assert [item.content[0].text for item in items] == [f"Line {number}" for number in (4, 3, 2, 1, 0)]
    provider.script(error(404))
    count = client.responses.input_tokens.count
    assert (
        count(model=model, input="Hi", previous_response_id=response.id).input_tokens
        > count(model=model, input="Hi").input_tokens
    )
    client.responses.delete(response.id)
    assert refusal(client.responses.retrieve, response.id) == (404, "response_not_found")


def test_a_branch_has_only_its_own_past(client, provider):
    root = client.responses.create(model="chat", input="Root")
    client.responses.create(model="chat", input="Left", previous_response_id=root.id)
    client.responses.create(model="chat", input="Right", previous_response_id=root.id)
    assert [message["content"] for message in provider.last.body["messages"]] == ["Root", "Fine.", "Right"]


def test_a_chain_with_a_deleted_link_is_refused(site, client, provider):
    first = client.responses.create(model="chat", input="One")
    second = client.responses.create(model="chat", input="Two", previous_response_id=first.id)
    client.responses.delete(first.id)
    with pytest.raises(openai.BadRequestError) as caught:
        client.responses.create(model="chat", input="Three", previous_response_id=second.id)
    assert (caught.value.code, len(provider.received)) == ("previous_response_not_found", 2)
    assert site.record(caught.value.request_id, KEY)["continuation"] == "refusal"


def test_a_provider_that_holds_the_turn_gets_its_own_id_and_only_what_is_new(site, client, provider):
    provider.script(Answer(calls=[("weather", {}, "call_1")]), Answer("Fine."))
    first = client.responses.create(model="held", input="First")
    result = {"type": "function_call_output", "call_id": first.output[0].call_id, "output": "wet"}
    second = client.responses.create(model="held", input=[result], previous_response_id=first.id)
    assert provider.last.body["previous_response_id"].startswith("resp_up")
    assert provider.last.body["input"] == [result | {"call_id": "call_1"}]
    assert "resp_up" not in second.model_dump_json()
    assert continuation(site, second) == "sticky"


@pytest.mark.parametrize(
    ("model", "trouble"),
    [("held", error(404, "Previous response with id 'x' not found.")), ("held-or-not", error(503, retry_after="0.1"))],
)
def test_replay_takes_over_when_the_holder_has_forgotten_or_is_down(site, client, provider, model, trouble):
    first = client.responses.create(model=model, input="First")
    provider.script(trouble, Answer("Fine."))
    second = client.responses.create(model=model, input="Second", previous_response_id=first.id)
    assert [(b"resp_up" in sent.raw, b"First" in sent.raw) for sent in provider.received] == [
        (True, False),
        (False, True),
    ]
    assert continuation(site, second) == "replay"


def test_delete_reaches_the_provider_and_can_be_repeated_until_it_does(client, provider):
    response = client.responses.create(model="held", input="First")
    provider.script(error(500), as_json({"deleted": True}))
    assert refusal(client.responses.delete, response.id)[0] == 502
    assert refusal(client.responses.retrieve, response.id)[0] == 404
    client.responses.delete(response.id)
    assert (provider.last.method, provider.last.path[:25]) == ("DELETE", "/holder/responses/resp_up")
    assert refusal(client.responses.delete, response.id)[0] == 404


def test_delete_reaches_a_provider_whose_deployment_is_out_of_service(alone, provider):
    def served(disabled):
        deployment = {"provider": "holder", "upstream_model": "old", "capabilities": {"stored_state": True}}
        alone.apply({"models": [{"name": "resting", "deployments": [deployment | {"disabled": disabled}]}]})
        servers.eventually(lambda: ask(alone, "responses", "resting").status_code == (503 if disabled else 200))

    served(disabled=False)
    response = openai_client(alone).responses.create(model="resting", input="First")
    served(disabled=True)
    provider.script(as_json({"deleted": True}))
    openai_client(alone).responses.delete(response.id)
    assert [(sent.method, sent.path[:25]) for sent in provider.received] == [("DELETE", "/holder/responses/resp_up")]


@pytest.mark.parametrize("model", ["messages", "responses"])
def test_an_item_reference_resolves_within_its_tenant(site, client, provider, model):
    conversation = client.conversations.create().id  # the scripted provider gives every answer the same ID
    client.responses.create(model=model, input="Earlier", conversation=conversation)
    provider.script(Answer("A remembered answer."))
    reference = {"type": "item_reference", "id": client.responses.create(model=model, input="Hi").output[0].id}
    turn = {"model": "chat", "input": [reference, {"role": "user", "content": "Again"}]}
    client.responses.create(**turn)
    assert provider.last.body["messages"][0] == {"role": "assistant", "content": "A remembered answer."}
    assert refusal(openai_client(site, FORGETFUL_KEY).responses.create, **turn) == (400, "item_not_found")


def test_another_tenants_id_gets_the_answer_that_an_unknown_one_gets(site, client):
    response = client.responses.create(model="chat", input="Secret")
    conversation = client.conversations.create(items=[{"role": "user", "content": "Secret"}])
    item = client.conversations.items.list(conversation.id).data[0].id

    def answers(response_id, conversation_id):
        turn, said = {"model": "chat", "input": "Hi"}, {"items": [{"role": "user", "content": "Hi"}]}
        at, of = f"/v1/responses/{response_id}", f"/v1/conversations/{conversation_id}"
        asked = [
            *(("GET", at, None), ("GET", f"{at}?stream=true", None), ("GET", f"{at}/input_items", None)),
            *(("POST", f"{at}/cancel", None), ("DELETE", at, None)),
            *(
                ("POST", f"/v1/responses{path}", turn | {"previous_response_id": response_id})
                for path in ("", "/compact", "/input_tokens")
            ),
            ("POST", "/v1/responses", turn | {"previous_response_id": response_id, "background": True}),
            ("POST", "/v1/responses", turn | {"input": [{"id": f"msg_{response_id[5:]}_0"}]}),
            *(("POST", "/v1/responses", turn | {"conversation": conversation_id}), ("GET", of, None)),
            *(("POST", of, {"metadata": {}}), ("GET", f"{of}/items", None), ("POST", f"{of}/items", said)),
            *(("GET", f"{of}/items/{item}", None), ("DELETE", f"{of}/items/{item}", None), ("DELETE", of, None)),
        ]
        replies = [
            site.http.request(method, path, json=body, headers={"x-api-key": OTHER_KEY}) for method, path, body in asked
        ]
        return [(reply.status_code, reply.text.replace(reply.headers["x-request-id"], "")) for reply in replies]

    foreign = answers(response.id, conversation.id)
    assert foreign == answers(f"resp_{'0' * 32}", f"conv_{'0' * 32}")
    assert {status for status, _ in foreign} == {400, 404}
    assert client.responses.retrieve(response.id).id == response.id


def test_nothing_is_stored_without_store_or_where_the_tenant_forbids_it(site, client, provider):
    for asking, store in ((client, False), (openai_client(site, FORGETFUL_KEY), True)):
        response = asking.responses.create(model="held", input="Hi", store=store)
        assert (response.store, provider.last.body["store"]) == (False, False)
        assert refusal(asking.responses.retrieve, response.id)[0] == 404
    assert refusal(asking.conversations.create) == (400, "unsupported_feature")
    assert refusal(asking.responses.create, model="chat", input="Hi", background=True) == (400, "unsupported_feature")


def test_a_chain_continues_on_a_second_process_at_once(clustered, cluster, provider):
    clients, previous = [openai_client(gateway) for gateway in cluster.gateways], openai.omit
    for turn in range(6):
        for event in clients[turn % 2].responses.create(
            model="chat", input="Hi", previous_response_id=previous, stream=True
        ):
            if event.type == "response.completed":
                previous = event.response.id
                break
    assert len(provider.last.body["messages"]) == 11


def test_storage_is_encrypted_linear_expires_and_survives_a_kill(provider, tmp_path):
    def ask(gateway, previous=openai.omit):
        return (
            openai_client(gateway)
            .responses.create(model="chat", input="marker " * 300, previous_response_id=previous)
            .id
        )

    with servers.serve(configuration(provider.url), home=tmp_path) as gateway:
        ids = [ask(gateway)]
        ids += [ask(gateway, ids[-1])]
        gateway.process.send_signal(signal.SIGKILL)
    with servers.serve(home=tmp_path) as gateway, sqlite3.connect(gateway.home / "candor.sqlite3") as database:
        for _ in range(8):
            ids.append(ask(gateway, ids[-1]))
        assert json.dumps(provider.last.body).count("marker") == 3000
        assert len({size for (size,) in database.execute("SELECT length(items) FROM routing_storedresponse")}) == 1
        assert not any(b"marker" in path.read_bytes() for path in gateway.home.rglob("*") if path.is_file())
        database.execute("UPDATE routing_storedresponse SET expires_at = '2020-01-01' WHERE id = ?", [ids[3]])
        database.commit()
        assert refusal(ask, gateway, ids[-1]) == (400, "previous_response_not_found")
        gateway.run("shell", "-c", "from routing.stored.responses import forget_expired; forget_expired()")
        assert database.execute("SELECT count(*) FROM routing_storedresponse").fetchone() == (9,)
