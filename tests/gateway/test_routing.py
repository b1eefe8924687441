from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import servers
from tests.calls import FORMATS, KEY, OTHER_KEY, PROVIDER_KEY, ask, error_code
from tests.protocols.harness import next_turn, output, tools
from tests.provider import Raw, error
from tests.replies import SIGNATURE, Answer

NARROW_KEY, LENIENT_KEY = "sk-made-up-narrow-0123456789", "sk-made-up-lenient-0123456789"


def on(provider, **more):
    return {"provider": provider, "upstream_model": "up"} | more


def pair(name, first="a", **more):
    return {"name": name, "deployments": [on(first, **more), on("b", priority=1)]}


@pytest.fixture(scope="module")
def gateway(running_provider):
    def provider(name, *formats, **more):
        listed = [FORMATS[format] for format in formats or ["chat"]]
        return {
            "name": name,
            "base_url": f"{running_provider.url}/{name}/v1",
            "api_key": PROVIDER_KEY,
            "formats": listed,
        } | more

    config = {
        "providers": [
            *(provider("a"), provider("b"), provider("both", "messages", "chat")),
            *(provider("m1", "messages"), provider("m2", "messages")),
            provider("dead", base_url=f"http://127.0.0.1:{servers.free_port()}/v1"),
            provider("own", dedicated_to="plum", allowed_fields=["store"]),
        ],
        "models": [
            *(pair(f"fails-{status}") for status in (401, 429, 500, 529)),
            *(pair("careless"), pair("down"), pair("recovers"), pair("unreachable", "dead")),
            *(pair("stalls", read_timeout=0.3), pair("stalls-retried", read_timeout=0.3, retry_after_timeout=True)),
            {"name": "weighted", "deployments": [on("a", weight=3), on("b")]},
            {"name": "accounts", "deployments": [on("m1"), on("m2")]},
            {"name": "two-formats", "deployments": [on("both")]},
            {
                "name": "blind-first",
                "deployments": [on("a", capabilities={"output_schema": False}), on("b", priority=1)],
            },
            {"name": "lone", "deployments": [on("a")], "aliases": ["claude-*", "solo"]},
            {"name": "small", "deployments": [on("a")], "fallbacks": ["large"]},
            {"name": "large", "deployments": [on("b")], "accepted_request_formats": [FORMATS["chat"]]},
            {"name": "old", "deployments": [on("a")], "lifecycle": "retired", "successor": "large"},
            {"name": "private", "deployments": [on("own")]},
        ],
        "tenants": [
            {
                "name": "plum",
                "keys": [
                    {"name": "main", "secret": KEY},
                    {"name": "narrow", "secret": NARROW_KEY, "models": ["small"]},
                    {"name": "lenient", "secret": LENIENT_KEY, "loss_policy": "lenient"},
                ],
            },
            {"name": "fig", "keys": [{"name": "main", "secret": OTHER_KEY}]},
        ],
    }
    with servers.serve(config) as gateway:
        yield gateway


def called(provider):
    return [received.path.split("/")[1] for received in provider.received]


def only_a(reply):
    return lambda received: reply if received.path.startswith("/a/") else Answer("Fine.")


@pytest.mark.parametrize("status", [401, 429, 500, 529])
def test_under_load_no_request_fails_while_one_deployment_does(gateway, provider, status):
    provider.script(only_a(error(status, retry_after="50")))
    with ThreadPoolExecutor(8) as pool:
        statuses = pool.map(lambda i: ask(gateway, model=f"fails-{status}", stream=i % 2).status_code, range(60))
        assert set(statuses) == {200}
    assert 1 <= called(provider).count("a") <= 8


def test_an_unreachable_deployment_is_passed_over_and_the_record_says_so(gateway, provider):
    first, second = (gateway.record(response, KEY) for response in [ask(gateway, model="unreachable") for _ in "12"])
    assert [attempt["error"] and attempt["error"]["code"] for attempt in first["attempts"]] == [
        "provider_unreachable",
        None,
    ]
    assert [why for _, _, why in second["routes"]] == [
        "not chosen: it is cooling down",
        "chosen: the others are cooling down",
    ]


def test_a_cooled_deployment_is_tested_and_returns(gateway, provider):
    provider.script(error(500, retry_after="0.3"), Answer("Fine."))
    assert ask(gateway, model="recovers").is_success
    servers.eventually(lambda: ask(gateway, model="recovers") and called(provider)[-1] == "a")
    ask(gateway, model="recovers")
    assert called(provider)[-2:] == ["a", "a"]


def test_a_callers_own_mistake_is_not_retried_and_cools_nothing(gateway, provider):
    provider.script(error(400))
    assert [ask(gateway, model="careless").status_code for _ in "12"] == [400, 400]
    assert called(provider) == ["a", "a"]


def test_a_stall_is_retried_only_where_the_operator_chose_that(gateway, provider):
    provider.script(only_a(Raw([], wait=30)))
    assert error_code(ask(gateway, model="stalls").json()) == "provider_timeout"
    assert ask(gateway, model="stalls-retried").is_success
    assert called(provider) == ["a", "a", "b"]


@pytest.mark.parametrize(("status", "retryable"), [(500, True), (401, False)])
def test_when_all_fail_the_answer_says_whether_to_retry(gateway, provider, status, retryable):
    provider.script(error(status))
    response = ask(gateway, model="down")
    failure = response.json()["error"]
    assert (response.status_code, failure["code"], failure["retryable"]) == (503, "all_channels_failed", retryable)


def test_a_lone_deployment_is_retried_and_then_its_status_passes(gateway, provider):
    provider.script(error(500), Answer("Fine."))
    assert ask(gateway, model="lone").is_success
    provider.script(error(529))
    assert ask(gateway, model="lone").status_code == 529
    assert len(provider.received) == 3


@pytest.mark.parametrize("failure", [error(500), error(400, "prompt is too long")])
def test_a_fallback_serves_only_a_key_that_may_use_it_and_the_reply_says_so(gateway, provider, failure):
    provider.script(only_a(failure))
    response = ask(gateway, model="small")
    assert (response.headers["x-candor-model"], response.json()["model"]) == ("large", "small")
    assert ask(gateway, model="small", key=NARROW_KEY).status_code == failure.status


def test_conversations_spread_by_weight_and_each_stays_put(gateway, provider):
    for session in range(80):
        for turn in "12":
            ask(gateway, model="weighted", text=turn, headers={"session-id": str(session)})
    assert called(provider)[::2] == called(provider)[1::2]
    assert 45 <= Counter(called(provider)[::2])["a"] <= 74


def test_state_pins_a_conversation_to_its_issuer(gateway, provider):
    provider.script(Answer(calls=[("weather", {})], thought="hm"), Answer("Fine."))
    turn = next_turn("chat", ask(gateway, model="accounts", **tools("chat")).json(), standard_only=True)
    for session in range(10):
        ask(gateway, model="accounts", headers={"session-id": str(session)}, **turn)
    assert len(set(called(provider))) == 1
    assert SIGNATURE in provider.last.raw.decode()


def test_the_least_loss_wins_and_native_wins_a_tie(gateway, provider):
    def protocol(client, **fields):
        ask(gateway, client, "two-formats", **fields)
        return provider.last.protocol

    assert [protocol("chat"), protocol("messages")] == ["chat", "messages"]
    assert [protocol("gemini", generationConfig={name: 3}) for name in ("seed", "topK")] == ["chat", "messages"]
    provider.script(Answer('{"city": "Oslo"}'))
    for fields in ({}, output("chat")):
        ask(gateway, model="blind-first", **fields)
    assert called(provider) == ["a", "b"]


def test_aliases_resolve_before_the_keys_models_are_checked(gateway, provider):
    assert [ask(gateway, model=name).headers["x-candor-model"] for name in ("solo", "claude-haiku-9")] == ["lone"] * 2
    for name in ("solo", "large", "lrage"):
        refusal = ask(gateway, model=name, key=NARROW_KEY).json()["error"]
        assert (refusal["code"], refusal["did_you_mean"]) == ("model_not_found", [])


def test_a_wrong_format_and_a_retired_model_say_what_works(gateway):
    refusal = ask(gateway, "responses", "large").json()["error"]
    assert (refusal["code"], refusal["accepted_request_formats"]) == ("format_not_accepted", [FORMATS["chat"]])
    assert "Use 'large'" in ask(gateway, model="old").text


def test_a_dedicated_provider_serves_its_tenant_alone_and_takes_what_it_allows(gateway, provider):
    content = [{"type": "file", "file": {"file_id": "file-1"}}]
    assert ask(gateway, model="private", store=True, messages=[{"role": "user", "content": content}]).is_success
    assert error_code(ask(gateway, model="private", key=OTHER_KEY).json()) == "model_not_found"


def test_a_lenient_key_is_served_with_a_breaking_loss_but_never_without_its_residency(gateway, provider):
    assert ask(gateway, model="accounts", key=LENIENT_KEY, n=2).headers["x-candor-losses"] == "n=dropped"
    assert ask(gateway, "messages", "lone", key=LENIENT_KEY, inference_geo="us").status_code == 400
