import pytest

from tests.calls import KEY, OTHER_KEY, ask, error_code, request
from tests.protocols.harness import tools
from tests.provider import as_json, error
from tests.replies import Answer


def test_losses_are_in_the_header_and_the_record(gateway, provider):
    response = ask(gateway, "chat", "responses", seed=1, stop="END", **{"new\r\nfield ü": 1})
    assert response.headers["x-candor-losses"] == "new__field__=dropped, seed=dropped, stop=emulated"
    assert response.headers["x-candor-model"] == "responses"
    losses = gateway.record(response, KEY)["losses"]
    assert [loss["effect"] for loss in losses] == ["dropped", "dropped", "emulated"]
    assert all(loss["reason"] for loss in losses)


def test_the_header_is_bounded(gateway, provider):
    response = ask(gateway, "chat", "messages", **{f"field_{'x' * 50}_{i}": 1 for i in range(5000)})
    assert len(response.headers["x-candor-losses"]) <= 2000


def test_a_breaking_loss_is_refused_with_models_that_can_serve_it(gateway, provider):
    response = ask(gateway, "chat", "messages", n=2)
    refusal = response.json()["error"]
    assert (response.status_code, refusal["code"], refusal["param"], refusal["models"]) == (
        400,
        "unsupported_feature",
        "n",
        ["chat"],
    )
    assert provider.received == []


def test_a_header_can_tighten_the_policy_and_not_loosen_it(gateway, provider):
    def status(policy, **fields):
        return ask(gateway, "chat", "responses", headers={"x-candor-loss-policy": policy}, **fields).status_code

    assert [status("strict", stop="END"), status("strict", seed=1), status("lenient", n=2), status("odd")] == [
        200,
        400,
        400,
        400,
    ]


@pytest.mark.parametrize(
    ("client", "fields"),
    [
        ("chat", {"store": True}),
        ("chat", {"service_tier": "priority"}),
        ("messages", {"fallbacks": [{"model": "other"}]}),
        ("gemini", {"cachedContent": "cachedContents/x"}),
        ("responses", {"tools": [{"type": "file_search", "vector_store_ids": ["vs_1"]}]}),
        ("responses", {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]}),
    ],
)
def test_guarded_fields_and_held_things_do_not_reach_a_shared_provider(gateway, provider, client, fields):
    assert error_code(ask(gateway, client, client, **fields).json()) == "unsupported_feature"
    assert provider.received == []


def test_only_listed_headers_travel_and_only_natively(gateway, provider):
    headers = {"anthropic-beta": "one,two", "anthropic-version": "2026-10-21", "cookie": "a=b", "openai-project": "p"}
    ask(gateway, "messages", "messages", headers=headers)
    assert provider.last.headers.keys() & headers.keys() == {"anthropic-beta", "anthropic-version"}
    assert KEY not in str(provider.last.headers)
    assert "anthropic-beta=dropped" in ask(gateway, "messages", "chat", headers=headers).headers["x-candor-losses"]
    assert not provider.last.headers.keys() & headers.keys()


def test_a_refused_beta_is_dropped_together_with_its_fields(gateway, provider):
    provider.script(
        error(400, "Unexpected value `context-management-2025-06-27` for the `anthropic-beta` header"), Answer("Hi")
    )
    headers = {"anthropic-beta": "context-management-2025-06-27,effort-1"}
    response = ask(gateway, "messages", "messages", headers=headers, context_management={"edits": []})
    assert response.headers["x-candor-losses"] == "anthropic-beta=dropped, context_management=dropped"
    assert provider.last.headers["anthropic-beta"] == "effort-1"
    assert "context_management" not in provider.last.body


def test_refused_state_is_left_out_of_one_more_try(gateway, provider):
    provider.script(error(400, "Invalid `signature` in `thinking` block"), Answer("Hi"))
    said = [{"type": "thinking", "thinking": "hm", "signature": "strangers"}, {"type": "text", "text": "Hi"}]
    history = [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": said},
        {"role": "user", "content": "Hi"},
    ]
    response = ask(gateway, "messages", "messages", messages=history)
    assert response.headers["x-candor-losses"] == "messages[].content[].signature=dropped"
    assert [b"strangers" in received.raw for received in provider.received] == [True, False]


COUNTS = {
    "messages": ("/v1/messages/count_tokens", "input_tokens"),
    "responses": ("/v1/responses/input_tokens", "input_tokens"),
    "gemini": ("/v1beta/models/{}:countTokens", "totalTokens"),
}


def count(gateway, client, model, **fields):
    path, name = COUNTS[client]
    response = gateway.http.post(
        path.format(model), json=request(client, model, **fields)[1], headers={"x-api-key": KEY}
    )
    return response.json()[name], response.headers.get("x-candor-losses")


@pytest.mark.parametrize("client", COUNTS)
@pytest.mark.parametrize("model", COUNTS)
def test_a_count_is_the_providers(gateway, provider, client, model):
    provider.script(as_json({COUNTS[model][1]: 4321}))
    assert count(gateway, client, model, **tools(client)) == (4321, None)
    assert provider.last.path == COUNTS[model][0].format("gemini-3-flash")
    assert b"weather" in provider.last.raw
    assert b"max_" not in provider.last.raw or model == "gemini"


@pytest.mark.parametrize("client", COUNTS)
@pytest.mark.parametrize("model", ["chat", "messages"])
def test_without_one_it_is_a_declared_estimate_that_counts_tools(gateway, provider, client, model):
    provider.script(error(404))
    bare, declared = count(gateway, client, model)
    assert declared == "input_tokens=approximated"
    assert count(gateway, client, model, **tools(client, *"abcdefghijklmno"))[0] > bare + 300


def test_a_record_has_the_shape_and_not_the_text_and_only_for_its_tenant(gateway, provider):
    provider.script(Answer("marker-in-the-answer"))
    response = ask(gateway, "messages", "gemini", text="marker-in-the-prompt", **tools("messages"))
    record = gateway.record(response, KEY)
    assert (record["state"], record["status"], record["upstream_request_id"]) == ("completed", 200, "upstream-1")
    assert (record["client_format"], record["provider_format"]) == ("anthropic_messages", "gemini_generate_content")
    assert (record["usage"]["input_tokens"], record["usage"]["cache_read_tokens"]) == (100, 40)
    assert record["shape_received"]["messages"] == [["user", ["text", 20]]]
    assert "marker" not in str(record)
    assert gateway.http.get(f"/v1/requests/{record['id']}", headers={"x-api-key": OTHER_KEY}).status_code == 404
