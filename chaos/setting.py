"""The gateways that the scenarios break, and the books that must balance afterwards."""

from collections import Counter
from contextlib import ExitStack
from decimal import Decimal

import httpx
from redis import Redis

from tests import calls, cluster, servers
from tests.money.accounts import PRICING, sql
from tests.servers import eventually

# Never reached, but every request holds some of each.
LIMITS = {"requests_per_minute": 10**6, "tokens_per_minute": 10**9, "concurrent_requests": 10**4, "budget_usd": 10**6}


def configuration(provider_url):
    """KEY has every kind of limit, and OTHER_KEY none."""
    config = calls.configuration(provider_url)
    for model in config["models"]:
        model["deployments"][0]["pricing"] = PRICING
    impatient = {"provider": "chat", "upstream_model": "local-chat", "pricing": PRICING, "read_timeout": 1}
    config["models"].append({"name": "impatient", "deployments": [impatient]})
    config["tenants"][0]["keys"][0]["limits"] = LIMITS
    return config


class Deployment(ExitStack):
    def __init__(self, provider_url, folder):
        super().__init__()
        self._config, self.folder, self.celery_log = configuration(provider_url), folder, folder / "celery.log"

    def __enter__(self):
        with ExitStack() as started:
            self.postgres = started.enter_context(servers.postgres())
            self._redis = started.enter_context(ExitStack())
            url = self._redis.enter_context(servers.redis())
            more = {"CANDOR_LOG_LEVEL": "info", "CANDOR_METRICS_TOKEN": "made-up-metrics-token"}
            self.env = cluster.joining(self.postgres.new_database(), url) | more
            self.redis = started.enter_context(Redis.from_url(url))
            self.gateway = started.enter_context(servers.serve(self._config, env=self.env, home=self.folder))
            self.push(started.pop_all())
        return self

    def another_server(self):
        """On the same machine, so it adopts the spool of one that dies."""
        return servers.serve(env=self.env, home=self.folder)

    def celery(self, role):
        return cluster.celery(role, self.env, self.celery_log)

    def restart_redis(self):
        self._redis.close()
        self._redis.enter_context(servers.redis(httpx.URL(self.env["REDIS_URL"]).port))

    def sql(self, statement):
        return sql(self.env, statement)

    def held(self):
        """Slots and reservations. One that has lapsed is no longer counted against anyone."""
        now = self.redis.time()[0]
        meters = [name for name in self.redis.keys("candor:meter:*:ends") if b":requests:" not in name]
        return sum(self.redis.zcount(name, now + 1, "+inf") for name in meters if b":tokens:" not in name)

    def balance(self, outcomes):
        """Every answered request has one record, the ledger's spend is that of the records, and nothing is held."""
        self.recorded(outcomes)
        eventually(lambda: not self.held(), 30)
        eventually(self._spend_agrees, 30)

    def recorded(self, outcomes):
        answered = {outcome.id for outcome in outcomes if outcome.whole}
        assert answered

        def states():
            rows = self.sql("SELECT id, state FROM telemetry_requestrecord")
            return Counter(state for id, state in rows if id in answered)

        eventually(lambda: states().total() == len(answered), 60)
        assert states() == {"completed": len(answered)}

    def _spend_agrees(self):
        # A server reconciles the budgets that it is asked about. This request fails at once, and costs nothing.
        calls.ask(self.gateway, text="refuse")
        [[recorded]] = self.sql(
            "SELECT sum(cost_usd) FROM telemetry_requestrecord r JOIN accounts_tenant t ON t.id = r.tenant_id "
            "WHERE t.name = 'plum'"
        )
        ledger = sum(int(self.redis.get(name)) for name in self.redis.keys("candor:meter:*:spent"))
        return Decimal(ledger).scaleb(-9) == Decimal(recorded).scaleb(-12)
