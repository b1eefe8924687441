"""A provider may look an item up by its ID, so a shared one gets only those that it gave the tenant."""

from secrets import token_hex

import pytest

from tests import servers
from tests.calls import FORMATS, KEY, OTHER_KEY, PROVIDER_KEY, ask
from tests.provider import as_json
from tests.replies import REPLIES, Answer

AGAIN = {"role": "user", "content": "Again"}


@pytest.fixture(scope="module")
def site(alone, running_provider):
    """With a model on a provider that serves only the tenant of OTHER_KEY."""
    provider = {"name": "figs", "base_url": f"{running_provider.url}/v1", "api_key": PROVIDER_KEY}
    alone.apply(
        {
            "providers": [provider | {"formats": [FORMATS["responses"]], "dedicated_to": "fig"}],
            "models": [{"name": "figs", "deployments": [{"provider": "figs", "upstream_model": "gpt-5"}]}],
        }
    )
    servers.eventually(lambda: alone.http.get("/v1/models/figs", headers={"x-api-key": OTHER_KEY}).is_success)
    return alone


def traces(mark):
    return [
        {"type": "reasoning", "id": f"rs_{mark}", "summary": [], "encrypted_content": "opaque"},
        {"type": "web_search_call", "id": f"ws_{mark}", "status": "completed", "action": {"type": "search"}},
        {"type": "file_search_call", "id": f"fs_{mark}", "status": "completed", "queries": []},
        {"type": "image_generation_call", "id": f"ig_{mark}", "status": "completed", "result": "AAAA"},
        {"type": "some_future_call", "id": f"sf_{mark}"},
        {
            "type": "message",
            "id": f"msg_{mark}",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "A"}],
        },
        {"type": "mcp_approval_request", "id": f"mcpr_{mark}", "name": "n", "server_label": "s", "arguments": "{}"},
    ]


def approval(mark):
    return {"type": "mcp_approval_response", "approval_request_id": f"mcpr_{mark}", "approve": True}


def produced(site, provider, output, **fields):
    provider.script(as_json(REPLIES["responses"](Answer("Fine."))[0] | {"output": output}), Answer("Fine."))
    return ask(site, "responses", **{"model": "held", "store": True} | fields).json()


def sent(site, provider, items, **fields):
    answer = ask(site, "responses", **{"model": "held", "store": True, "input": items} | fields)
    assert answer.is_success, answer.text
    return provider.last.body["input"]


def ids(items):
    return [item.get("id") for item in items]


def test_a_tenants_stored_items_keep_their_ids_at_their_provider_only(site, provider):
    mark = token_hex(8)
    first = produced(site, provider, traces(mark))
    assert ids(sent(site, provider, first["output"])) == ids(traces(mark))
    assert mark not in str(sent(site, provider, first["output"], model="responses"))
    assert sent(site, provider, [approval(mark)], previous_response_id=first["id"], store=False) == [approval(mark)]


@pytest.mark.parametrize("store", [True, False])
def test_another_tenants_ids_never_reach_a_shared_provider(site, provider, store):
    mark = token_hex(8)
    produced(site, provider, traces(mark))
    produced(site, provider, traces(mark), model="figs", key=OTHER_KEY)  # which gives it no claim elsewhere
    items, theirs = [*traces(mark), approval(mark)], {"key": OTHER_KEY, "store": store}
    assert mark not in str(sent(site, provider, items, **theirs))

    provider.script(as_json({"input_tokens": 1}))
    site.http.post(
        "/v1/responses/input_tokens", json={"model": "held", "input": items}, headers={"x-api-key": OTHER_KEY}
    )
    assert (provider.last.path.endswith("input_tokens"), mark in provider.last.raw.decode()) == (True, False)

    provider.script()
    kept = site.http.post("/v1/conversations", json={"items": items}, headers={"x-api-key": OTHER_KEY}).json()["id"]
    earlier = ask(site, "responses", "responses", key=OTHER_KEY, store=True, input=items).json()["id"]
    for history in ({"conversation": kept}, {"previous_response_id": earlier, "model": "responses"}):
        replayed = str(sent(site, provider, [AGAIN], **theirs, **history))
        assert ("web_search_call" in replayed, mark in replayed) == (True, False)


def test_an_unstored_history_is_sent_whole_with_stable_ids_that_still_link(site, provider):
    items = [*produced(site, provider, traces("unstored"), store=False)["output"], approval("unstored")]
    first, second, others = (sent(site, provider, items, store=False, key=key) for key in (KEY, KEY, OTHER_KEY))
    assert first == second
    assert [item["type"] for item in first] == [item["type"] for item in items]
    assert [id and id.partition("_")[0] for id in ids(first)] == [None, "ws", "fs", "ig", "sf", None, "mcpr", None]
    assert first[-1]["approval_request_id"] == first[-2]["id"] != others[-2]["id"]
    assert first[0]["encrypted_content"] == "opaque"


def test_a_generated_image_is_named_by_its_owner_and_by_no_other(site, provider):
    mark = token_hex(8)
    produced(site, provider, traces(mark))
    items = [AGAIN, {"type": "image_generation_call", "id": f"ig_{mark}"}]
    assert sent(site, provider, items) == items
    refused = ask(site, "responses", "held", key=OTHER_KEY, store=True, input=items)
    assert (refused.status_code, refused.json()["error"]["param"]) == (400, "input[1].id")


def test_a_container_is_named_by_the_tenant_whose_response_made_it_and_by_no_other(site, provider):
    def run(container):
        return {"type": "code_interpreter_call", "id": "ci_1", "container_id": container, "code": "1", "outputs": []}

    ours, theirs = f"cntr_{token_hex(8)}", f"cntr_{token_hex(8)}"
    first = produced(site, provider, [run(ours)])
    produced(site, provider, [run(theirs)], key=OTHER_KEY)
    assert sent(site, provider, [run(ours), AGAIN]) == [run(ours), AGAIN]
    assert sent(site, provider, [AGAIN], previous_response_id=first["id"]) == [AGAIN]
    for item in (run(theirs), run(ours) | {"environment": {"container_id": theirs}}):
        refused = ask(site, "responses", "held", store=True, input=[item, AGAIN])
        assert (refused.status_code, refused.json()["error"]["param"]) == (400, "input[0].container_id")


def test_reasoning_that_the_provider_holds_is_replayed_by_its_sealed_id(site, provider):
    output = [{"type": "reasoning", "id": "rs_held", "summary": []}, traces("held")[5]]
    first = produced(site, provider, output, model="responses")
    assert "rs_held" in ids(sent(site, provider, [AGAIN], model="responses", previous_response_id=first["id"]))


def test_a_dedicated_provider_gets_every_id(site, provider):
    assert sent(site, provider, traces("any"), model="figs", key=OTHER_KEY, store=False) == traces("any")
