"""Each expected cost is worked out by hand, in millionths of a dollar, from the provider's own form of usage."""

from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import pytest
from genai_prices.data import providers

from protocols.usage import Usage
from routing.list_prices import Listed, listed
from routing.prices import cost_of, rates_for
from tests import servers
from tests.calls import KEY, ask, configuration
from tests.provider import Raw, as_json, error
from tests.replies import REPLIES, Answer, sse

OWN = {
    "input": 2,
    "output": 8,
    "cache_read": 0.2,
    "cache_write": 2.5,
    "cache_write_1h": 4,
    "web_search": 10,
    "file_search": 2.5,
    "other_tool": 30,
    "input_audio": 32,
    "output_image": 120,
    "tiers": [{"above_input_tokens": 200_000, "input": 4, "output": 12, "cache_read": 0.4}],
    "service_tiers": {"priority": {"input": 5, "output": 20}, "fast": {"input": 12, "output": 48}},
}
DEPLOYMENTS = {
    **{protocol: (protocol, "own", OWN) for protocol in REPLIES},
    "gpt-5": ("responses", "gpt-5", {}),
    "sonnet": ("messages", "claude-sonnet-4-5", {}),
    "discounted": ("messages", "claude-sonnet-4-5", {"output": 10}),
    "flat": ("messages", "claude-sonnet-4-5", {"input": 1, "output": 2}),
    "tiny": ("chat", "own", {"input": "0.000001", "output": "0.0375", "reasoning": 3}),
    "open-weights": ("chat", "deepseek-r1", {}),
}


def openai(input, output, read, written, cached=0, stored=0, reasoning=0, **more):
    return {
        f"{input}_tokens": read,
        f"{input}_tokens_details": {"cached_tokens": cached, "cache_write_tokens": stored},
        f"{output}_tokens": written,
        f"{output}_tokens_details": {"reasoning_tokens": reasoning},
    } | more


def chat(*counts, tier="default", **more):
    return {"usage": openai("prompt", "completion", *counts, **more), "service_tier": tier}


def responses(*counts, tier="default", output=(), **more):
    items = [{"id": f"item_{i}", "status": "completed"} | item for i, item in enumerate(output)]
    return {"usage": openai("input", "output", *counts, **more), "service_tier": tier, "output": items}


def messages(fresh, output, read=0, short=0, long=0, **more):
    usage = {"input_tokens": fresh, "output_tokens": output, "cache_read_input_tokens": read}
    lifetimes = {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long}
    return {"usage": usage | {"cache_creation_input_tokens": short + long, "cache_creation": lifetimes} | more}


def gemini(prompt, answer, queries=(), version="gemini-3-flash", **more):
    candidate = {"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}
    return {
        "usageMetadata": {"promptTokenCount": prompt, "candidatesTokenCount": answer} | more,
        "candidates": [candidate | {"groundingMetadata": {"webSearchQueries": queries}}],
        "modelVersion": version,
    }


SEARCH, OPEN_PAGE = ({"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page"))
FILE_SEARCH = {"type": "file_search_call"}
AUDIO, IMAGE = {"modality": "AUDIO", "tokenCount": 400}, {"modality": "IMAGE", "tokenCount": 1290}
CASES = [
    ("chat", chat(1000, 500), "6000"),  # 2000 + 4000
    ("chat", chat(5000, 500, cached=4200, reasoning=470), "6440"),  # 1600 + 840 + 4000
    ("chat", chat(5000, 100, cached=1000, stored=3000), "10500"),  # 2000 + 200 + 7500 + 800
    ("chat", chat(100, 30, reasoning=470, total_tokens=600), "4200"),  # reasoning outside the output: 200 + 4000
    ("chat", chat(1000, 500, tier="priority"), "15000"),  # 5000 + 10000
    ("chat", chat(200_000, 1000), "408000"),  # at the threshold: 400000 + 8000
    ("chat", chat(200_001, 1000, cached=100_000), "452004"),  # past it: 400004 + 40000 + 12000
    ("responses", responses(5000, 500, cached=4200, reasoning=470), "6440"),
    ("responses", responses(1000, 500, output=[SEARCH, OPEN_PAGE, SEARCH, FILE_SEARCH]), "28500"),  # + 20000 + 2500
    ("messages", messages(800, 500, read=4200), "6440"),
    ("messages", messages(10, 100, short=1000, long=2000), "11320"),  # 20 + 800 + 2500 + 8000
    ("messages", messages(1, 1000, read=200_000), "92004"),  # cache reads count toward the tier: 4 + 80000 + 12000
    ("messages", messages(1000, 500, server_tool_use={"web_search_requests": 3}), "36000"),  # 6000 + 30000
    ("messages", messages(1000, 500, speed="fast", service_tier="standard"), "36000"),  # 12000 + 24000
    ("gemini", gemini(5000, 30, cachedContentTokenCount=4200, thoughtsTokenCount=470), "6440"),
    ("gemini", gemini(700, 500, toolUsePromptTokenCount=300, trafficType="ON_DEMAND"), "6000"),
    ("gemini", gemini(1000, 500, serviceTier="priority"), "15000"),
    ("gemini", gemini(1000, 500, trafficType="ON_DEMAND_PRIORITY"), "15000"),
    ("gemini", gemini(1000, 500, ["a", "", "b", "a"]), "26000"),  # two distinct queries: 6000 + 20000
    ("gemini", gemini(1000, 500, ["a", "b"], "gemini-2.5-pro"), "16000"),  # one fee for the prompt
    ("chat", chat(1000, 500, prompt_tokens_details={"audio_tokens": 400}), "18000"),  # 1200 + 12800 + 4000
    # 1200 + 12800 in, and 80 + 154800 out
    ("gemini", gemini(1000, 1300, promptTokensDetails=[AUDIO], candidatesTokensDetails=[IMAGE]), "168880"),
    ("responses", responses(1000, 500, output=[{"type": "image_generation_call"}]), "36000"),
    # The list: 1.25 in, 0.125 cached and 10 out; half of that on flex; $10 for a thousand searches
    ("gpt-5", responses(5000, 500, cached=4200), "6525"),  # 1000 + 525 + 5000
    ("gpt-5", responses(5000, 500, cached=4200, tier="flex", output=[SEARCH]), "13262.5"),
    # The list: 3 in, 0.30 read, 3.75 or 6 written and 15 out; past 200,000 tokens, 6 in and 22.50 out
    ("sonnet", messages(100, 200, read=1000, short=400, long=500), "8100"),  # 300 + 3000 + 300 + 1500 + 3000
    ("sonnet", messages(250_000, 1000), "1522500"),
    ("discounted", messages(100, 200, read=1000), "2600"),  # only output is the operator's: 300 + 2000 + 300
    ("flat", messages(250_000, 1000, read=1000), "253000"),  # nothing is the list's: 250000 + 2000 + 1000
    ("tiny", chat(7, 13, reasoning=2), "6.412507"),  # 0.000007 + 0.4125 + 6
]


@pytest.fixture(scope="module")
def gateway(running_provider):
    config = configuration(running_provider.url)
    config["models"] = [
        {"name": name, "deployments": [{"provider": provider, "upstream_model": model, "pricing": pricing}]}
        for name, (provider, model, pricing) in DEPLOYMENTS.items()
    ]
    with servers.serve(config) as gateway:
        yield gateway


def scripted(protocol, fields, stream):
    whole, frames = REPLIES[protocol](Answer("Hi"))
    whole |= fields
    if not stream:
        return as_json(whole)
    if protocol == "chat":
        frames[-2] |= fields
    elif protocol == "responses":
        frames = [frames[0], frames[-1] | {"response": whole}]
    elif protocol == "messages":
        frames[0]["message"]["usage"] = fields["usage"] | {"output_tokens": 1}
        frames[-2]["usage"] = {"output_tokens": fields["usage"]["output_tokens"]}
    else:
        frames = [whole]
    return Raw([sse(frames)])


@pytest.mark.parametrize("stream", [False, True])
def test_the_table_of_costs(gateway, provider, stream):
    replies = []
    for model, fields, _ in CASES:
        protocol = DEPLOYMENTS[model][0]
        provider.script(scripted(protocol, fields, stream))
        replies.append(ask(gateway, protocol, model, stream))
    records = [gateway.record(reply, KEY) for reply in replies]
    assert [Decimal(record["cost_usd"]) * 10**6 for record in records] == [Decimal(case[2]) for case in CASES]
    assert {(record["state"], record["unpriced"]) for record in records} == {("completed", False)}


@pytest.mark.parametrize("length", [10_000, 300_000])
def test_every_listed_model_costs_what_the_lists_own_calculator_says(length):
    counts = {"input_tokens": length, "cache_read_tokens": 3000, "cache_write_tokens": 500, "output_tokens": 700}
    now, compared = datetime.now(UTC), 0
    for provider in providers:
        for model in provider.models:
            cost = cost_of(Usage(**counts), rates_for(Listed("", model).price(now, ""), length), "")
            if not cost.unpriced and not model.get_prices(now).requests_kcount:
                theirs = model.calc_price(genai_prices.Usage(**counts), provider, genai_request_timestamp=now)
                # Rates are rounded to six places.
                assert abs(Decimal(cost.usd) - theirs.total_price) < Decimal("2e-7"), model.id
                compared += 1
    assert compared > 1000


def test_a_makers_service_tier_is_not_priced_at_a_reseller():
    maker, reseller = (listed(preset, "", "claude-mythos-5-2") for preset in ("anthropic", "vertex"))
    assert maker.price(datetime.now(UTC), "fast")
    assert reseller.price(datetime.now(UTC), "fast") is None


def test_the_record_keeps_the_rates_that_it_used(gateway, provider):
    provider.script(scripted("messages", messages(100, 200, read=1000), False))
    assert gateway.record(ask(gateway, "chat", "discounted"), KEY)["attempts"][0]["cost"] == {
        "usd": "0.0026",
        "source": "operator over genai-prices anthropic/claude-sonnet-4-5",
        "rates": {"input": "3", "cache_read": "0.3", "output": "10"},
        "unpriced": [],
    }


def test_every_attempt_that_the_provider_bills_is_counted(gateway, provider):
    begun = {"type": "message_start", "message": {"id": "m", "content": []} | messages(1000, 1)}
    provider.script(Raw([sse([begun])]), error(500), scripted("messages", messages(1000, 500), True))
    record = gateway.record(ask(gateway, "chat", "messages", stream=True), KEY)
    assert [attempt["cost"] and attempt["cost"]["usd"] for attempt in record["attempts"]] == ["0.002008", None, "0.006"]
    assert record["cost_usd"] == "0.008008"


def test_what_has_no_price_is_named_and_never_counted_as_free(gateway, provider):
    usage = messages(1000, 500, server_tool_use={"web_search_requests": 1}, service_tier="priority")
    provider.script(scripted("messages", usage, False), Answer("Hi"))
    partly, unknown = (gateway.record(ask(gateway, "chat", model), KEY) for model in ("flat", "open-weights"))
    assert (partly["cost_usd"], partly["unpriced"]) == ("0.002", True)
    assert partly["attempts"][0]["cost"]["unpriced"] == ["web_search", "service_tier:priority"]
    assert (unknown["cost_usd"], unknown["unpriced"]) == (None, True)


def test_the_list_of_models_shows_prices(gateway):
    entries = gateway.http.get("/v1/models", headers={"x-api-key": KEY}).json()["data"]
    prices = {entry["id"]: entry["candor"]["pricing"] for entry in entries}
    assert (prices["flat"], prices["open-weights"]) == ({"input": "1", "output": "2"}, None)
