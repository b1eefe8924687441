"""Processes die and services go away, under load. Each scenario ends by balancing the books."""

import os
import resource
import signal
import time
from collections import Counter

import pytest

from chaos.load import obedient, under_load
from tests.calls import KEY, ask, error_code
from tests.provider import Raw
from tests.servers import eventually


@pytest.fixture(autouse=True)
def scripted(provider, deployment):
    provider.script(obedient)
    yield
    assert "Traceback" not in deployment.gateway.output()


@pytest.fixture
def a_while(long):
    def wait(outcomes):
        enough = len(outcomes) + (1000 if long else 100)
        eventually(lambda: len(outcomes) >= enough, 120)

    return wait


def statuses(outcomes):
    return dict(Counter(outcome.status if outcome.whole or outcome.status != 200 else "cut" for outcome in outcomes))


def test_kill_9_of_a_server(deployment, a_while, record_property):
    with deployment.another_server() as doomed, under_load(deployment.gateway, doomed) as outcomes:
        a_while(outcomes)
        doomed.process.kill()
        a_while(outcomes)
    record_property("outcomes", statuses(outcomes))
    deployment.balance(outcomes)
    cut = {outcome.id for outcome in outcomes if outcome.id and not outcome.whole}
    assert cut <= {id for [id] in deployment.sql("SELECT id FROM telemetry_requestrecord")}


def test_sigterm(deployment, a_while, record_property):
    with deployment.another_server() as leaving, under_load(deployment.gateway, leaving) as outcomes:
        a_while(outcomes)
        leaving.process.terminate()
        leaving.process.wait(30)
        a_while(outcomes)
        assert "Traceback" not in leaving.output()
    record_property("outcomes", statuses(outcomes))
    # The kernel resets a connection that it has queued in the instant before the port closes. Clients try again.
    assert statuses(outcomes).keys() <= {200, None}
    assert statuses(outcomes).get(None, 0) <= 2
    deployment.balance(outcomes)


def test_kill_9_of_a_celery_worker(deployment, provider, a_while, record_property):
    gateway = deployment.gateway

    def status(id):
        return gateway.http.get(f"/v1/responses/{id}", headers={"x-api-key": KEY}).json()["status"]

    def rolled_up():
        return deployment.sql(
            "SELECT (SELECT (count(*)::numeric, sum(cost_usd)) FROM telemetry_requestrecord)"
            " = (SELECT (sum(requests)::numeric, sum(cost_usd)) FROM telemetry_rollup WHERE span = 'day')"
        ) == [(True,)]

    provider.script(lambda received: Raw([], wait=300) if b"in the background" in received.raw else obedient(received))
    with deployment.celery("beat"):
        with deployment.celery("worker") as worker, under_load(gateway) as outcomes:
            a_while(outcomes)
            job = ask(gateway, "responses", text="in the background", background=True, store=True).json()["id"]
            eventually(lambda: any(b"in the background" in call.raw for call in provider.received), 60)
            os.killpg(worker.pid, signal.SIGKILL)
            a_while(outcomes)
        with deployment.celery("worker"):
            eventually(lambda: status(job) == "failed", 60)
            deployment.balance(outcomes)
            eventually(rolled_up, 60)
    record_property("outcomes", statuses(outcomes))
    assert statuses(outcomes).keys() == {200}
    assert sum(b"in the background" in call.raw for call in provider.received) == 1


def test_postgres_away(deployment, long, a_while, record_property):
    gateway = deployment.gateway
    with under_load(gateway) as outcomes:
        a_while(outcomes)
        deployment.postgres.stop()
        try:
            before = len(outcomes)
            time.sleep(60 if long else 3)
            stateful = ask(gateway, "responses", store=True)
            record_property("requests during the outage", len(outcomes) - before)
        finally:
            deployment.postgres.start()
    assert (stateful.status_code, error_code(stateful.json())) == (503, "database_unavailable")
    assert statuses(outcomes).keys() == {200}
    deployment.balance(outcomes)
    assert ask(gateway, "responses", store=True).is_success


def test_redis_restarted_empty(deployment, a_while, record_property):
    with under_load(deployment.gateway) as outcomes:
        a_while(outcomes)
        deployment.restart_redis()
        eventually(lambda: deployment.redis.keys("candor:meter:*:spent"))
        a_while(outcomes)
    record_property("outcomes", statuses(outcomes))
    assert statuses(outcomes).keys() <= {200, 503}  # a budget cannot be checked while Redis is away
    assert outcomes[-1].whole
    deployment.balance(outcomes)


def test_a_full_disk_under_the_spool(deployment, a_while, record_property):
    """A limit on file size fails writes as a full disk does, tears a line too, and needs no privilege."""
    with deployment.another_server() as gateway:
        usual = resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE)
        with under_load(gateway) as outcomes:
            a_while(outcomes)
            resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (100, usual[1]))
            a_while(outcomes)
            deployment.recorded(list(outcomes))  # even while the disk is full
            resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, usual)
            a_while(outcomes)
        record_property("outcomes", statuses(outcomes))
        assert statuses(outcomes).keys() == {200}
        deployment.balance(outcomes)
