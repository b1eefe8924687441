"""The same rules hold in one process's memory and across processes in Redis."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import cycle

import httpx
import pytest

from tests import servers
from tests.calls import PROTOCOLS, ask, request
from tests.money.accounts import COST, burst, limited, outcome, secret, slow
from tests.provider import Raw, error
from tests.replies import Answer, chat_chunk, sse
from tests.servers import eventually

LIMITED, SPENT = (429, "rate_limit_exceeded"), (402, "budget_exceeded")


@pytest.fixture(scope="module", params=["memory", "redis"])
def gateways(request, running_provider):
    config = limited(running_provider.url)
    if request.param == "memory":
        with servers.serve(config) as gateway:
            yield [gateway]
            assert "Traceback" not in gateway.output()
        return
    gateways = request.getfixturevalue("cluster").gateways
    gateways[0].apply(config)
    for gateway in gateways:
        eventually(lambda: gateway.http.get("/v1/models", headers={"x-api-key": secret("plain")}).is_success)  # noqa: B023
    yield gateways


@pytest.fixture
def call(gateways, provider):
    """Each call goes to the next gateway."""
    turns = cycle(gateways)
    return lambda key, model="priced", client="chat", **more: ask(next(turns), client, model, key=secret(key), **more)


def test_past_the_request_rate_every_protocol_gets_429_with_the_time_to_wait(call, provider):
    assert [outcome(call("rate")) for _ in range(2)] == [200, 200]
    for client in PROTOCOLS:
        refused = call("rate", client=client)
        assert outcome(refused) == LIMITED
        assert 30 < int(refused.headers["retry-after"]) <= 60
    assert len(provider.received) == 2


def test_replies_carry_the_rate_limit_headers_of_the_clients_protocol(call):
    openai = call("headers", stream=True).headers
    assert [openai[f"x-ratelimit-{name}-requests"] for name in ("limit", "remaining", "reset")] == ["50", "49", "1m0s"]
    anthropic = call("headers", client="messages").headers
    assert anthropic["anthropic-ratelimit-requests-remaining"] == "48"
    # The first request's 130, this one's 4,000 at most, and a quarter of its short body
    assert 4130 < 100_000 - int(anthropic["anthropic-ratelimit-tokens-remaining"]) < 4170
    reset = datetime.fromisoformat(anthropic["anthropic-ratelimit-tokens-reset"])
    assert timedelta(0) < reset - datetime.now(UTC) <= timedelta(seconds=61)
    assert not [name for name in call("plain").headers if "ratelimit" in name]


def test_the_token_rate_counts_what_was_used_and_not_what_was_reserved(call):
    assert [outcome(call("tokens", max_tokens=5000)) for _ in range(3)] == [200, 200, LIMITED]


def test_a_tenants_limit_is_shared_by_its_keys(call):
    assert call("team-a").headers["x-ratelimit-remaining-requests"] == "1"
    assert outcome(call("team-b")) == 200
    refused = call("team-a")
    assert outcome(refused) == LIMITED
    assert "tenant's limit" in refused.text


@pytest.mark.parametrize("key", ["burst-rate", "burst-concurrent"])
def test_200_simultaneous_requests_against_a_limit_of_10_admit_exactly_10(gateways, provider, key):
    provider.script(slow(3))
    assert burst(gateways, 200, secret(key)) == {200: 10, 429: 190}
    assert len(provider.received) == 10


def test_bursts_overrun_a_budget_by_at_most_one_requests_cost(gateways, provider):
    provider.script(slow(0.05))
    served = 0
    while (statuses := burst(gateways, 60, secret("burst-budget"), max_tokens=30)) != {402: 60}:
        assert statuses.keys() <= {200, 402, 429}
        assert statuses[200]
        served += statuses[200]
    assert 1 <= served * Decimal(COST) < 1 + Decimal(COST)


def test_a_spent_budget_is_402_and_not_to_be_retried(call):
    assert [outcome(call("budget")) for _ in range(2)] == [200, 200]
    for client in PROTOCOLS:
        refused = call("budget", client=client)
        assert (outcome(refused), refused.headers["x-should-retry"]) == (SPENT, "false")


def test_a_budget_that_is_only_held_by_requests_in_flight_is_429(call, provider):
    provider.script(slow(1.5), Answer("Fine."))
    with ThreadPoolExecutor() as threads:
        first = threads.submit(call, "held")
        eventually(lambda: provider.received)
        assert outcome(call("held")) == LIMITED
    assert [outcome(first.result()), outcome(call("held"))] == [200, 200]


@pytest.mark.parametrize(
    ("reply", "model", "stream"),
    [
        (error(400), "priced", False),
        (error(500), "priced", False),
        (slow(5), "impatient", False),
        (Raw([sse([chat_chunk({"content": "Half"})]), 0.05], reset=True), "priced", True),
    ],
    ids=["refused", "failed", "timed out", "cut"],
)
def test_a_failed_request_releases_its_place_before_it_ends(call, provider, reply, model, stream):
    provider.script(reply)
    assert b'"error"' in call("single", model, stream=stream).content
    assert provider.received
    provider.script()
    assert outcome(call("single")) == 200


def test_a_hang_up_releases_its_place_and_is_billed(gateways, call, provider):
    provider.script(Raw([sse([chat_chunk({"content": "Half"})]), 60]), Answer("Fine."))
    path, body = request("chat", "priced", stream=True)
    with (
        httpx.Client(trust_env=False) as http,
        http.stream("POST", gateways[0].url + path, json=body, headers={"x-api-key": secret("single")}) as response,
    ):
        assert outcome(call("single")) == LIMITED
    record = gateways[0].record(response, secret("single"))
    assert (record["state"], outcome(call("single"))) == ("disconnected", 200)
    assert Decimal(record["cost_usd"]) > 0


def test_a_budget_cannot_be_spent_on_an_unpriced_model_but_zero_is_a_price(gateways, call, provider):
    refused = call("unpriced", "unknown")
    assert (outcome(refused), provider.received) == ((403, "model_not_priced"), [])
    assert "`pricing`" in refused.text
    assert gateways[0].record(call("unpriced", "free"), secret("unpriced"))["cost_usd"] == "0"
    assert outcome(call("unpriced", "partly-known")) == 200
    assert [received.body["model"] for received in provider.received] == ["free-0", "partly-known-1"]
    record = gateways[0].record(call("plain", "unknown"), secret("plain"))
    assert (record["cost_usd"], record["unpriced"]) == (None, True)


def test_counting_tokens_is_limited_by_the_request_rate_and_costs_nothing(gateways, provider):
    body, headers = request("messages", "priced")[1], {"x-api-key": secret("counting")}
    counts = [gateways[0].http.post("/v1/messages/count_tokens", json=body, headers=headers) for _ in range(3)]
    assert list(map(outcome, counts)) == [200, 200, LIMITED]
    assert gateways[0].record(counts[0], secret("counting"))["cost_usd"] == "0"


def test_a_busy_deployment_is_passed_over_until_it_has_room(call, provider):
    provider.script(slow(1.5), Answer("Fine."))
    with ThreadPoolExecutor() as threads:
        threads.submit(call, "plain", "narrow")
        eventually(lambda: provider.received)
        assert outcome(call("plain", "narrow")) == 200
    call("plain", "narrow")
    assert [received.body["model"] for received in provider.received] == ["narrow-0", "narrow-1", "narrow-0"]


def test_a_lone_deployment_past_its_rate_is_429_and_is_not_called(call, provider):
    assert [outcome(call("plain", "scarce")) for _ in range(2)] == [200, (429, "deployment_busy")]
    assert len(provider.received) == 1
