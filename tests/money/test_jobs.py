import hmac
import json
import os
import random
import signal
import time
from base64 import b64encode
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from celery import Celery
from django.db.models import Sum
from django.utils import timezone

from accounts import batches
from accounts.limits import Budget
from accounts.models import ApiKey
from accounts.models.limited import Period
from protocols.usage import Usage
from routing.prices import Cost
from telemetry import alerts, retention, rollups, usage
from telemetry.models import BudgetAlert, RequestRecord, Rollup
from telemetry.record import Attempt, Record, first_id_at
from telemetry.spend import spent, spent_by
from telemetry.store import store
from tests import servers
from tests.calls import OTHER_KEY, ask
from tests.cluster import celery, joining
from tests.money.accounts import COST, model, secret, sql, tenant
from tests.provider import as_json, error
from tests.servers import eventually

MEASURES = "sum(input_tokens), sum(output_tokens), coalesce(sum(cost_usd), 0)"
GROUP = "tenant_id, key_id, model, deployment_id"


def record(key, usd, at=None, model="coder", state="completed", ms=100):
    started = at.timestamp() if at else time.time()
    id = first_id_at(started) + os.urandom(10).hex()
    made = Record(id, started, key.tenant_id, key.pk, "", "", "generate", state, model=model, duration_ms=ms)
    attempt = Attempt(model, "", "", "", None, 0, usage=Usage(7), cost=usd and Cost(usd, "operator", {}, []))
    made.details.attempts.append(attempt)
    return made


def total_of(rollups):
    total = usage.Totals()
    for totals in usage.totals_by_start(rollups).values():
        total.add(totals)
    return total


def test_roll_ups_on_sqlite_equal_the_records_to_the_last_digit(key, monkeypatch):
    monkeypatch.setattr(rollups, "BATCH", 64)
    draw, now = random.Random(4), timezone.now()
    costs = [Decimal(draw.randrange(10**14)).scaleb(-12) for _ in range(300)]
    records = [record(key, str(usd), now - timedelta(hours=draw.random() * 50), draw.choice("ab")) for usd in costs]
    records += [record(key, None, state="failed")]
    for arriving in (records[:200], [], records):  # then a repeat, then late records among ones already stored
        store(arriving)
        rollups.roll_up()
    assert RequestRecord.objects.aggregate(usd=Sum("cost_usd"))["usd"] == sum(costs)
    for span in ("hour", "day"):
        rows = Rollup.objects.filter(span=span)
        total = total_of(rows)
        assert (total.requests, total.errors, total.unpriced, total.input_tokens) == (301, 1, 1, 301 * 7)
        assert total.cost_usd == sum(costs)
        by_model = dict(rows.values_list("model").annotate(Sum("requests")))
        assert by_model == Counter(made.model for made in records)
    key.refresh_from_db()
    assert now <= key.last_used_at <= timezone.now()


def test_an_absurd_cost_is_stored_and_does_not_stop_the_job(key):
    store([record(key, "5000000"), record(key, "5000000"), record(key, "20000000")])
    rollups.roll_up()
    assert spent_by(key) == 30_000_000


def test_percentiles_are_within_five_percent(key):
    store([record(key, "0", ms=ms) for ms in range(10, 5010, 10)])
    rollups.roll_up()
    total = total_of(Rollup.objects.filter(span="hour"))
    assert [total.duration_ms(share) for share in (0.5, 0.95)] == pytest.approx([2500, 4750], rel=0.05)


@pytest.mark.parametrize(("period", "usd"), [("day", 1), ("week", 11), ("month", 111), ("total", 11111 + 100_000)])
def test_a_budget_counts_its_own_period_whether_or_not_it_is_rolled_up(key, period, usd):
    days = {"1": (2024, 2, 29), "10": (2024, 2, 26), "100": (2024, 2, 25), "1000": (2024, 1, 31)}
    days |= {"10000": (2023, 2, 28), "100000": (2024, 3, 4)}
    store([record(key, cost, datetime(*day, 23, 59, tzinfo=UTC)) for cost, day in days.items()])
    budgets = [Budget("key", key.pk, Decimal(1), Period(period)), Budget("tenant", key.tenant_id, 1, Period(period))]
    for _ in range(2):
        assert spent(budgets, datetime(2024, 2, 29, tzinfo=UTC)) == dict.fromkeys(budgets, usd)
        rollups.roll_up()


def test_retention_takes_old_records_only_once_they_are_rolled_up_and_keeps_their_spend(key, monkeypatch):
    monkeypatch.setattr(batches, "BATCH", 2)
    key.budget_period = "total"
    store([record(key, "1", timezone.now() - timedelta(days=days)) for days in (29, 31, 32, 33, 91)])
    retention.forget_old()
    assert RequestRecord.objects.count() == 5
    rollups.roll_up()
    retention.forget_old()
    assert (RequestRecord.objects.count(), Rollup.objects.filter(span="hour").count(), spent_by(key)) == (1, 4, 5)


def test_each_threshold_of_a_budget_is_posted_signed_until_it_is_heard(key, provider, settings):
    settings.ALERT_URL, settings.ALERT_SECRET = f"{provider.url}/alerts", "made-up-alert-secret"
    ApiKey.objects.update(budget_usd=10)
    provider.script(error(500), as_json({}))
    heard = []
    for usd in ("7.99", "0.01", "0", "2", "5"):
        store([record(key, usd)])
        BudgetAlert.objects.exclude(due_at=None).update(due_at=timezone.now())
        alerts.alert_on_budgets()
        alerts.alert_on_budgets()
        heard.append([received.body["data"]["percent"] for received in provider.received])
    assert heard == [[], [80], [80, 80], [80, 80, 100], [80, 80, 100]]
    headers, data = provider.last.headers, json.loads(provider.last.raw)["data"]
    assert (data["tenant"], data["key"], data["spent_usd"], data["budget_usd"]) == ("plum", "ci", "10", "10")
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + provider.last.raw
    signature = b64encode(hmac.digest(b"made-up-alert-secret", signed, "sha256")).decode()
    assert headers["webhook-signature"] == f"v1,{signature}"


def test_a_worker_posts_a_budget_alert(cluster, provider, tmp_path):
    gateway, key = cluster.gateways[0], secret("alerted")
    gateway.apply({"models": [model("alerting", {})], "tenants": [tenant("alerted", {"budget_usd": "0.05"})]})
    eventually(lambda: ask(gateway, model="alerting", key=key).is_success)
    eventually(lambda: sql(cluster.env, "SELECT FROM telemetry_requestrecord WHERE model = 'alerting'"))
    provider.script(as_json({}))
    # With a broker of its own, so that the cluster's worker, which has no webhook, does not take the job.
    with servers.redis() as broker, Celery(broker=broker, set_as_current=False) as sender:
        hook = {"CANDOR_ALERT_URL": f"{provider.url}/alerts", "CANDOR_ALERT_SECRET": "made-up-alert-secret"}
        sender.send_task("telemetry.alerts.alert_on_budgets", queue="candor")  # as beat would, but only after 15 s
        with celery("worker", cluster.env | hook | {"REDIS_URL": broker}, tmp_path / "log"):
            [alert] = eventually(lambda: [one for one in provider.received if b'"alerted"' in one.raw], 90)
    assert (alert.path, alert.body["data"]["percent"], alert.body["data"]["spent_usd"]) == ("/alerts", 80, COST)
    signed = f"{alert.headers['webhook-id']}.{alert.headers['webhook-timestamp']}.".encode() + alert.raw
    signature = b64encode(hmac.digest(b"made-up-alert-secret", signed, "sha256")).decode()
    assert alert.headers["webhook-signature"] == f"v1,{signature}"


def test_beat_and_the_worker_roll_up_a_request(cluster, provider):
    reply = ask(cluster.gateways[0], model="messages", key=OTHER_KEY)
    rolled = f"SELECT 1 FROM telemetry_requestrecord WHERE id = '{reply.headers['x-request-id']}' AND rolled_up"
    eventually(lambda: sql(cluster.env, rolled), 60)
    assert sql(cluster.env, "SELECT sum(cost_usd) FROM telemetry_rollup")[0][0] > 0


def test_roll_ups_equal_the_records_after_a_worker_is_killed_midway(postgres, tmp_path):
    with servers.redis() as redis_url:
        env, log = joining(postgres.new_database(), redis_url), tmp_path / "log"
        assert servers.candor("key", "create", env=servers.environment(tmp_path, **env)).returncode == 0
        with psycopg.connect(env["DATABASE_URL"]) as database, celery("beat", env, log):
            database.execute(FILL)
            database.commit()
            # The job then stops in its second batch, with the sums added and the records not yet marked.
            database.execute("SELECT FROM telemetry_requestrecord WHERE id = 'f01500' FOR UPDATE")
            with celery("worker", env, log) as worker:
                eventually(lambda: sql(env, "SELECT FROM pg_locks WHERE NOT granted"), 90)
                os.killpg(worker.pid, signal.SIGKILL)
            database.rollback()
            assert sql(env, "SELECT count(*) FROM telemetry_requestrecord WHERE rolled_up") == [(rollups.BATCH,)]
            with celery("worker", env, log), celery("worker", env, log):
                eventually(lambda: not sql(env, "SELECT FROM telemetry_requestrecord WHERE NOT rolled_up"), 90)
    for span in ("hour", "day"):
        start = f"date_trunc('{span}', started_at, 'UTC')"
        records = f"SELECT {start}, {GROUP}, count(*), {MEASURES} FROM telemetry_requestrecord GROUP BY 1, {GROUP}"
        rolled = f"SELECT start, {GROUP}, sum(requests), {MEASURES} FROM telemetry_rollup WHERE span = '{span}'"
        assert Counter(sql(env, f"{rolled} GROUP BY id")) == Counter(sql(env, records))


FILL = """
INSERT INTO telemetry_requestrecord (
  id, started_at, tenant_id, key_id, deployment_id, model, input_tokens, output_tokens, cost_usd,
  key_prefix, client_format, operation, stream, state, status, error_code, requested_model, provider_format,
  upstream_request_id, conversation, duration_ms, cache_read_tokens, cache_write_tokens, reasoning_tokens,
  usage_estimated, unreviewed, details)
SELECT 'f' || lpad(n::text, 5, '0'), now() - n * interval '1 minute', 1, n % 2, nullif(n % 3, 0), 'm', n, n % 7,
  n * 1234567891234567,
  '', '', '', false, 'completed', 200, '', '', '', '', '', n, 0, 0, 0, false, false, '{}'
FROM generate_series(1, 3500) AS n
"""
