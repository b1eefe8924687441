"""Limits through the loss of Redis, of its data, and of a process."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest
from redis import Redis

from tests import servers
from tests.calls import ask
from tests.cluster import joining
from tests.money.accounts import limited, outcome, secret, slow, sql
from tests.replies import SIGNATURE, Answer
from tests.servers import eventually

SPENT = (402, "budget_exceeded")


def call(gateway, key):
    return outcome(ask(gateway, model="priced", key=secret(key)))


@pytest.fixture(scope="module")
def shared(postgres, running_provider):
    """A gateway, the stack that holds its Redis, and what another gateway needs to join them."""
    with ExitStack() as redis:
        env = joining(postgres.new_database(), redis.enter_context(servers.redis()))
        with servers.serve(limited(running_provider.url), env=env) as gateway:
            yield gateway, redis, env
            assert "Traceback" not in gateway.output()


def test_admission_is_one_round_trip_and_so_is_settling(shared, provider):
    gateway, _, env = shared
    assert call(gateway, "headers") == 200
    with Redis.from_url(env["REDIS_URL"]) as redis:

        def trips():
            return redis.info("commandstats")["cmdstat_evalsha"]["calls"]

        before, at_the_provider = trips(), []
        provider.script(lambda received: at_the_provider.append(trips()) or Answer("Fine."))
        assert call(gateway, "headers") == 200
        assert (at_the_provider, trips()) == ([before + 1], before + 2)


def test_a_cost_is_in_the_spool_before_redis_has_it(shared, provider):
    """Otherwise a process that died in between would leave spend that no record explains."""
    gateway, _, env = shared

    def priced():
        return any(b'"usd"' in path.read_bytes() for path in (gateway.home / "spool").glob("*/*"))

    time.sleep(1)  # for earlier records to leave
    assert not priced()
    with Redis.from_url(env["REDIS_URL"]) as redis, ThreadPoolExecutor() as pool:
        provider.script(lambda received: redis.client_pause(1500) and Answer("Fine."))
        settling = pool.submit(call, gateway, "single")
        eventually(priced)
        assert not settling.done()
        assert settling.result() == 200


def test_a_cost_reaches_the_database_only_after_a_slow_redis_has_it(shared, provider):
    """Otherwise another process would raise the spend from the database, and the cost would then be added again."""
    gateway, _, env = shared
    whose = "SELECT id FROM accounts_apikey WHERE name = 'burst-budget'"
    with Redis.from_url(env["REDIS_URL"]) as redis, ThreadPoolExecutor() as pool:
        provider.script(lambda received: redis.client_pause(2500) and Answer("Fine."))
        settling = pool.submit(call, gateway, "burst-budget")
        time.sleep(1.5)
        assert not sql(env, f"SELECT 1 FROM telemetry_requestrecord WHERE key_id = ({whose})") or settling.done()
        assert settling.result() == 200


def test_reasoning_state_is_kept_in_redis(shared, provider):
    gateway, _, env = shared
    provider.script(Answer(thought="Let me look.", calls=[("look", {})]), Answer("Fine."))
    asked = {"model": "thinker", "key": secret("plain"), "tools": [{"type": "function", "function": {"name": "look"}}]}
    said = ask(gateway, **asked).json()["choices"][0]["message"]
    result = {"role": "tool", "tool_call_id": said["tool_calls"][0]["id"], "content": "Nothing."}
    history = [{"role": "user", "content": "Hello"}, {"role": "assistant", "tool_calls": said["tool_calls"]}, result]
    assert ask(gateway, messages=history, **asked).is_success
    assert provider.last.body["messages"][1]["content"][0]["signature"] == SIGNATURE
    with Redis.from_url(env["REDIS_URL"]) as redis:
        assert [0 < redis.ttl(name) <= 86_400 for name in redis.keys("candor:kept:*")] == [True]


def test_spend_outlives_redis_and_a_killed_process_releases_what_it_held(shared, provider):
    gateway, _, env = shared
    with servers.serve(env=env) as other, ThreadPoolExecutor() as threads, Redis.from_url(env["REDIS_URL"]) as redis:
        replies = [ask(gateway, model="priced", key=secret("budget")) for _ in range(2)]
        redis.flushall()
        assert call(gateway, "budget") == SPENT  # before the records have reached the database
        gateway.record(replies[-1], secret("budget"))
        redis.flushall()
        assert call(other, "budget") == SPENT  # in a process that has never seen this budget

        provider.script(slow(60), Answer("Fine."))
        doomed = threads.submit(call, other, "single")
        eventually(lambda: provider.received)
        redis.flushall()
        eventually(lambda: redis.keys("*:concurrent:ends"))  # a living process puts its holds back
        other.process.kill()
        assert isinstance(doomed.exception(), httpx.TransportError)
    assert call(gateway, "single") == (429, "rate_limit_exceeded")
    eventually(lambda: call(gateway, "single") == 200, 30)


def test_while_redis_is_down_budgets_refuse_and_rates_hold_in_each_process(shared, provider):
    gateway, redis, env = shared
    assert [call(gateway, "held") for _ in range(2)] == [200, 200]
    redis.close()
    assert call(gateway, "held") == (503, "limits_unavailable")
    assert [call(gateway, "rate") for _ in range(3)] == [200, 200, (429, "rate_limit_exceeded")]
    assert call(gateway, "plain") == 200
    redis.enter_context(servers.redis(httpx.URL(env["REDIS_URL"]).port))
    eventually(lambda: call(gateway, "held") == 200)
    assert call(gateway, "held") == SPENT


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_without_redis_a_second_server_is_refused_and_spend_outlives_a_kill(database, request, provider, tmp_path):
    env = joining(request.getfixturevalue("postgres").new_database(), "") if database == "postgres" else {}
    with servers.serve(limited(provider.url), env=env, home=tmp_path) as gateway:
        second = gateway.run("serve", "--port", servers.free_port())
        assert (second.returncode, "needs Redis" in second.stderr) == (1, True)
        assert [call(gateway, "budget") for _ in range(2)] == [200, 200]
    with servers.serve(env=env, home=tmp_path) as gateway:
        assert call(gateway, "budget") == SPENT
