"""What a failure costs, and what it says of a deployment."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests import servers
from tests.calls import FORMATS, KEY, OTHER_KEY, ask, configuration, error_code, request
from tests.gateway.test_routing import called, on, only_a, pair
from tests.provider import Raw, as_json, error
from tests.replies import Answer
from tests.servers import eventually

JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def deaf():
    """Takes connections, and reads nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture(scope="module")
def gateway(running_provider, deaf):
    def provider(name, url=running_provider.url, **more):
        return {"name": name, "base_url": f"{url}/{name}/v1", "formats": [FORMATS["chat"]]} | more

    models = [
        *(pair("blip"), pair("abandoned")),
        {"name": "impatient", "deployments": [on("a", read_timeout=0.3)]},
        {"name": "deaf", "deployments": [on("deaf", connect_timeout=1, read_timeout=0.3)]},
        {"name": "small", "deployments": [on("a")], "fallbacks": ["large"]},
        {"name": "resting", "deployments": [on("a", disabled=True)], "fallbacks": ["large"]},
        {"name": "large", "deployments": [on("b")], "accepted_request_formats": [FORMATS["chat"]]},
        {"name": "private", "deployments": [on("own", disabled=True)]},
    ]
    providers = [provider("a"), provider("b"), provider("deaf", deaf), provider("own", dedicated_to="plum")]
    with servers.serve(configuration("") | {"providers": providers, "models": models}) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


def returns(gateway, provider, model):
    provider.script()
    return eventually(lambda: ask(gateway, model=model).is_success and called(provider)[-1] == "a", 15)


def test_calls_that_fail_together_cool_a_deployment_as_one_does(gateway, provider):
    provider.script(only_a(as_json({"error": "Down."}, 500, wait=1)))
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: ask(gateway, model="blip").status_code, range(8))) == {200}
    assert returns(gateway, provider, "blip")


def test_a_hang_up_on_the_call_that_tests_a_deployment_leaves_it_to_another(gateway, provider):
    provider.script(error(500, retry_after="0.01"), Answer("Fine."), Raw([], wait=30))
    assert ask(gateway, model="abandoned").is_success
    time.sleep(0.05)
    path, body = request("chat", "abandoned")
    with pytest.raises(httpx.ReadTimeout):
        gateway.http.post(path, json=body, headers={"x-api-key": KEY}, timeout=1)
    assert called(provider) == ["a", "b", "a"]
    assert returns(gateway, provider, "abandoned")


def test_a_model_with_nothing_in_service_is_served_by_its_fallback(gateway, provider):
    assert ask(gateway, model="resting").headers["x-candor-model"] == "large"
    assert error_code(ask(gateway, "messages", "resting").json()) == "all_channels_failed"


def test_a_fallback_serves_only_the_formats_that_it_accepts(gateway, provider):
    provider.script(only_a(error(400, "prompt is too long")))
    assert [ask(gateway, client, "small").status_code for client in ("chat", "messages")] == [200, 400]


def test_a_tenants_own_model_stays_hidden_while_it_is_out_of_service(gateway):
    shown = [gateway.http.get("/v1/models/private", headers={"x-api-key": key}) for key in (KEY, OTHER_KEY)]
    assert [response.status_code for response in shown] == [200, 404]


@pytest.mark.parametrize(
    ("stream", "reply"),
    [(True, Raw([30])), (False, Raw([30], headers=JSON)), (False, Raw([b'{"id"', 0.05], headers=JSON, reset=True))],
)
def test_a_call_that_was_accepted_and_then_lost_is_billed(gateway, provider, stream, reply):
    provider.script(reply)
    usage = gateway.record(ask(gateway, model="impatient", stream=stream), KEY)["usage"]
    assert usage["input_tokens"] and usage["estimated"]


def test_a_provider_that_never_reads_a_long_request_times_out(gateway):
    path, body = request("chat", "deaf", text="word " * 3_000_000)
    response = gateway.http.post(path, json=body, headers={"x-api-key": KEY}, timeout=15)
    assert error_code(response.json()) == "provider_timeout"


def test_a_gemini_stream_without_sse_is_refused_on_the_record(gateway):
    path, body = request("gemini", "large", stream=True)
    refused = gateway.http.post(path.removesuffix("?alt=sse"), json=body, headers={"x-goog-api-key": KEY})
    found = f"/v1/requests/{refused.headers['x-request-id']}"
    assert refused.status_code == 400
    assert eventually(lambda: gateway.http.get(found, headers={"x-api-key": KEY}).is_success, 8)
