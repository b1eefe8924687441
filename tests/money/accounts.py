"""Tenants, keys and models for the tests of limits. Each key has a tenant and a test of its own."""

import asyncio
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import psycopg

from tests.calls import configuration, error_code, request
from tests.provider import as_json
from tests.replies import REPLIES, Answer

# At these prices the scripted reply, of 100 tokens in and 30 out, costs 0.01 + 0.03.
PRICING, COST = {"input": 100, "output": 1000}, "0.04"
LIMITS = {
    "rate": {"requests_per_minute": 2},
    "headers": {"requests_per_minute": 50, "tokens_per_minute": 100_000},
    "tokens": {"tokens_per_minute": 200},
    "burst-rate": {"requests_per_minute": 10},
    "burst-concurrent": {"concurrent_requests": 10},
    "burst-budget": {"budget_usd": 1},
    "budget": {"budget_usd": "0.08", "budget_period": "day"},
    "held": {"budget_usd": "0.1"},
    "single": {"concurrent_requests": 1, "budget_usd": 1000},
    "unpriced": {"budget_usd": 5},
    "counting": {"requests_per_minute": 2, "budget_usd": 0},
    "plain": {},
}


def secret(name):
    return f"sk-made-up-{name}-0123456789"


def tenant(name, limits=None, **key):
    return {"name": name, "keys": [{"name": name, "secret": secret(name), "limits": limits or {}} | key]}


def model(name, *deployments, **settings):
    usual = {"provider": "chat", "pricing": PRICING}
    return {
        "name": name,
        "deployments": [
            usual | {"upstream_model": f"{name}-{i}", "priority": i} | d for i, d in enumerate(deployments)
        ],
    } | settings


def limited(provider_url):
    team = [{"name": name, "secret": secret(name)} for name in ("team-a", "team-b")]
    team[0]["limits"] = {"requests_per_minute": 100}
    return {
        "providers": configuration(provider_url)["providers"],
        "models": [
            model("priced", {}),
            model("thinker", {"provider": "messages", "upstream_model": "claude-sonnet-4-5"}),
            model("free", {"pricing": {"input": 0, "output": 0}}),
            model("unknown", {"pricing": {}}),
            model("partly-known", {"pricing": {}}, {}),
            model("impatient", {"read_timeout": 0.3}),
            model("narrow", {"limits": {"concurrent_requests": 1}}, {}),
            model("scarce", {"limits": {"requests_per_minute": 1}}),
        ],
        "tenants": [
            *(tenant(name, limits) for name, limits in LIMITS.items()),
            {"name": "team", "limits": {"requests_per_minute": 2}, "keys": team},
        ],
    }


def slow(seconds):
    return as_json(REPLIES["chat"](Answer("Fine."))[0], wait=seconds)


def outcome(response):
    return 200 if response.is_success else (response.status_code, error_code(response.json()))


def burst(gateways, count, key, **fields):
    """Sends all at once, spread over the gateways, and counts the statuses."""
    path, body = request("chat", "priced", **fields)

    async def one(session, gateway):
        async with session.post(gateway.url + path, json=body, headers={"x-api-key": key}) as response:
            assert response.status != 429 or int(response.headers["retry-after"]) >= 1
            return response.status

    async def everything():
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            return await asyncio.gather(*(one(session, gateways[i % len(gateways)]) for i in range(count)))

    with ThreadPoolExecutor(1) as thread:  # the browser's fixture may have a loop running in this one
        return Counter(thread.submit(asyncio.run, everything()).result())


def sql(env, statement):
    with psycopg.connect(env["DATABASE_URL"]) as connection:
        return connection.execute(statement).fetchall()
