from decimal import Decimal

import openai
import pytest

from tests.calls import KEY, PROVIDER_KEY, error_code
from tests.provider import Raw, as_json, error

VECTORS = {
    "object": "list",
    "model": "embedder",
    "data": [{"object": "embedding", "index": 0, "embedding": [0.25, -1]}],
}
COUNTED = VECTORS | {"usage": {"prompt_tokens": 500, "total_tokens": 500}}


def embed(gateway, model="vectors", key=KEY, **fields):
    body = {"model": model, "input": "Hello"} | fields
    return gateway.http.post("/v1/embeddings", json=body, headers={"x-api-key": key})


def test_embeddings_pass_through_and_are_priced(presets, provider):
    provider.script(as_json(COUNTED))
    client = openai.OpenAI(base_url=f"{presets.url}/v1", api_key=KEY)
    reply = client.embeddings.create(model="vectors", input=["Hello"], dimensions=2, encoding_format="float")
    assert (reply.model, reply.data[0].embedding) == ("vectors", [0.25, -1])
    assert provider.last.body == {"model": "embedder", "input": ["Hello"], "dimensions": 2, "encoding_format": "float"}
    record = presets.record(reply._request_id, KEY)
    assert (record["state"], record["usage"]["input_tokens"]) == ("completed", 500)
    assert Decimal(str(record["cost_usd"])) == Decimal("0.001")


def test_gemini_gives_them_at_its_compatible_address(presets, provider):
    provider.script(as_json(VECTORS))
    answer = embed(presets, "gemini", input=[[1, 2, 3], [4]])
    assert provider.last.path == "/v1beta/openai/embeddings"
    assert presets.record(answer, KEY)["usage"]["input_tokens"] == 4


def test_another_deployment_serves_when_one_fails(presets, provider):
    provider.script(error(503), as_json(COUNTED))
    attempts = presets.record(embed(presets, "twice"), KEY)["attempts"]
    assert [(each["provider"], each["status"]) for each in attempts] == [("together", 503), ("mistral", 200)]


def test_another_model_never_does(presets, provider):
    provider.script(error(503))
    assert embed(presets).status_code == 503
    assert [received.body["model"] for received in provider.received] == ["embedder"] * 3


def test_a_keys_models_and_limits_hold(presets, provider):
    provider.script(as_json(COUNTED))
    assert embed(presets, key="wrong").status_code == 401
    assert error_code(embed(presets, "twice", KEY + "-slow").json()) == "model_not_found"
    # Three, because the minute may turn between two.
    assert 429 in [embed(presets, key=KEY + "-slow").status_code for _ in range(3)]


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"model": 7}, "invalid_request"),
        ({"input": None}, "invalid_request"),
        ({"input": [{"text": "Hello"}]}, "invalid_request"),
        ({"model": "anthropic"}, "unsupported_feature"),
        ({"input_type": "query"}, "unsupported_feature"),
    ],
)
def test_what_cannot_be_served_is_refused_without_a_call(presets, provider, fields, code):
    assert (error_code(embed(presets, **fields).json()), provider.received) == (code, [])


def test_the_operator_may_allow_a_providers_own_field(presets, provider):
    provider.script(as_json(COUNTED))
    assert embed(presets, "allowing", input_type="query").is_success
    assert provider.last.body["input_type"] == "query"


@pytest.mark.parametrize("reply", [as_json({"error": "Down."}), as_json({"data": None}), as_json([]), Raw([b"<html>"])])
def test_a_reply_without_vectors_is_no_success(presets, provider, reply):
    provider.script(reply)
    assert embed(presets).status_code == 502


def test_an_error_keeps_the_key_and_the_input_out_of_the_record(presets, provider):
    private = "the private diary of a tenant, page twelve"
    provider.script(error(400, f"{PROVIDER_KEY} cannot embed {private}"))
    answer = embed(presets, input=private)
    assert answer.status_code == 400 and PROVIDER_KEY not in answer.text
    assert "private diary" not in str(presets.record(answer, KEY))
