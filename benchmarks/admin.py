"""How long the admin's pages take with a million records on Postgres: `python -m benchmarks.admin [RECORDS]`.

A few real requests leave real records. SQL then copies those across 30 days, and derives roll-ups and marks.
"""

import os
import statistics
import sys
import time
from itertools import cycle

import psycopg

from tests import servers
from tests.admin.conftest import member, session
from tests.admin.stories import tools, user
from tests.calls import FORMATS, KEY, ask
from tests.provider import Provider, error
from tests.replies import Answer

TENANTS, KEYS, MODELS, MODELS_A_KEY, DAYS, TURNS = 20, 100, 10, 3, 30, 10
ROUNDS, TARGET_MS = 11, 300
RECORDS, ROLLUPS = "telemetry_requestrecord", "telemetry_rollup"
TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


def configuration(url: str) -> dict[str, object]:
    def keys(tenant: int) -> list[dict[str, str]]:
        return [
            {"name": f"key-{n}", "secret": KEY + f"-{tenant}-{n}" * bool(tenant or n)} for n in range(KEYS // TENANTS)
        ]

    deployment = {"provider": "local", "upstream_model": "open", "pricing": {"input": 1, "output": 4}}
    return {
        "providers": [{"name": "local", "base_url": f"{url}/v1", "formats": [FORMATS["chat"]]}],
        "models": [{"name": f"model-{n + 1}", "deployments": [deployment]} for n in range(MODELS)],
        "tenants": [{"name": f"tenant-{n}", "keys": keys(n), "limits": {"budget_usd": 900}} for n in range(TENANTS)],
    }


def make_originals(gateway: servers.Gateway, provider: Provider) -> list[str]:
    """A healthy request, one with a loss, one with a finding and a failure, each with 21 messages."""
    history = [user("Go on."), {"role": "assistant", "content": "Done."}] * 10 + [user("Go on.")]
    offered = [tools(f"tool_{n}")[0] for n in range(12)]
    ids = []
    for reply, more in [
        (Answer("Done."), {}),
        (Answer("Done."), {"client": "messages", "top_k": 5, "tools": []}),
        (Answer(calls=[("tool_1", "{")]), {}),
        (error(400), {}),
    ]:
        provider.script(reply)
        ids.append(
            gateway.record(ask(gateway, model="model-1", messages=history, **{"tools": offered} | more), KEY)["id"]
        )
    return ids


def multiply(database: psycopg.Connection, originals: list[str], count: int) -> None:
    """Of 100 records, 30 have a loss, 3 a finding, and 2 failed."""
    servers.eventually(
        lambda: not database.execute(f"SELECT FROM {RECORDS} WHERE unreviewed OR NOT rolled_up").fetchall(), 60
    )
    step, key = DAYS * 86400_000 / count, f"(n / {TURNS} * 37 % {KEYS})"
    at = f"({int(time.time() * 1000)} - ({count} - n) * {step})::bigint"
    model = f"(({key} + n / {TURNS * KEYS} % {MODELS_A_KEY}) % {MODELS} + 1)"
    changed = {
        "id": f"lpad(to_hex({at}), 12, '0') || left(md5(n::text), 20)",
        "started_at": f"to_timestamp({at} / 1000.0)",
        "key_id": f"{key} + 1",
        "tenant_id": f"{key} / {KEYS // TENANTS} + 1",
        "model": f"'model-' || {model}",
        "deployment_id": model,
        "upstream_request_id": "'req_' || n",
        "conversation": f"left(md5((n / {TURNS})::text), 24)",
        "duration_ms": "exp(5 + 2.5 * (random() + random()))",
        "requested_model": "original.id",  # so that its marks can be copied
    }
    columns = [column.name for column in database.execute(f"SELECT * FROM {RECORDS} LIMIT 0").description or ()]
    which = "CASE WHEN share < 2 THEN 4 WHEN share < 5 THEN 3 WHEN share < 35 THEN 2 ELSE 1 END"
    database.execute(f"""
        CREATE TEMPORARY TABLE original AS SELECT * FROM {RECORDS};
        INSERT INTO {RECORDS} SELECT {", ".join(changed.get(name, f'original."{name}"') for name in columns)}
        FROM (SELECT n, abs(hashint4(n) % 100) AS share FROM generate_series(1, {count}) n) numbered
        JOIN original ON original.id = (ARRAY{originals})[{which}] ORDER BY n;

        INSERT INTO telemetry_mark (record_id, tenant_id, kind, name)
        SELECT r.id, r.tenant_id, kind, name FROM {RECORDS} r JOIN telemetry_mark ON record_id = r.requested_model;

        TRUNCATE telemetry_markcount, {ROLLUPS};
        INSERT INTO telemetry_markcount (hour, tenant_id, kind, name, requests)
        SELECT date_trunc('hour', started_at, 'UTC'), m.tenant_id, kind, name, count(*)
        FROM telemetry_mark m JOIN {RECORDS} r ON r.id = record_id GROUP BY 1, 2, 3, 4;
    """)
    group, sums = "tenant_id, key_id, model, deployment_id", (*TOKENS, "cost_usd")
    for span in ("hour", "day"):
        database.execute(f"""
            INSERT INTO {ROLLUPS} (span, start, {group}, requests, errors, {", ".join(sums)},
                                   disconnects, unpriced, durations)
            SELECT '{span}', start, {group}, sum(requests), sum(errors), {", ".join(f"sum({name})" for name in sums)},
                   0, 0, jsonb_object_agg(bucket, requests)
            FROM (SELECT date_trunc('{span}', started_at, 'UTC') AS start, {group},
                         ceil(ln(duration_ms) / ln(1.1))::int AS bucket, count(*) AS requests,
                         count(*) FILTER (WHERE state = 'failed') AS errors,
                         {", ".join(f"sum({name}) AS {name}" for name in sums)}
                  FROM {RECORDS} GROUP BY 1, 2, 3, 4, 5, 6) buckets
            GROUP BY start, {group}
        """)
    database.execute("VACUUM ANALYZE")


def pages(database: psycopg.Connection) -> dict[str, list[str]]:
    """Pages of one request take another for each round, so that none is read twice. All are of the first tenant."""
    found = database.execute(
        f"SELECT id, upstream_request_id FROM {RECORDS} WHERE tenant_id = 1 ORDER BY random() LIMIT {6 * ROUNDS}"
    ).fetchall()
    month_ago = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() - (DAYS - 1) * 86400))
    return {
        "Search by request ID": [f"search/?q={id}" for id, _ in found[0::3]],
        "Search by the provider's ID": [f"search/?q={id}" for _, id in found[1::3]],
        "Search by key": [f"search/?q={KEY}"],
        "Search that finds nothing": ["search/?q=req_unknown"],
        "Request page": [f"requests/{id}/" for id, _ in found[2::3]],
        "List": ["requests/"],
        "List, 29 days back": [f"requests/?until={month_ago}"],
        "List of failures": ["requests/?state=failed"],
        "List by finding": ["requests/?finding=arguments_not_json"],
        "List by loss and key": ["requests/?loss=top_k=dropped&key=2"],
        "List by model and format": [f"requests/?model=model-3&client_format={FORMATS['messages']}"],
        "List that nothing matches": ["requests/?status=418"],
        "List by a loss that nothing else matches": ["requests/?loss=top_k=dropped&status=418"],
        "Dashboard, 24 hours": [""],
        "Dashboard, 30 days": ["?range=month"],
    }


def measure(clients: list, addresses: list[str]) -> list[list[float]]:
    """From sending the request to the last byte of the page, redirects included."""
    upcoming, times = cycle(addresses), []
    for client in clients:
        times.append([])
        for _ in range(ROUNDS):
            start = time.perf_counter()
            client.get(f"/admin/{next(upcoming)}", follow_redirects=True).raise_for_status()
            times[-1].append((time.perf_counter() - start) * 1000)
    return times


def main(count: int = 1_000_000) -> int:
    provider = Provider()
    with (
        servers.postgres() as postgres,
        servers.serve(configuration(provider.url), env=servers.on_postgres(postgres)) as gateway,
        psycopg.connect(gateway.env["DATABASE_URL"], autocommit=True) as database,
    ):
        operator = session(gateway)
        clients = [operator, member(gateway, operator, "viewer", 1, "viewer")]
        multiply(database, make_originals(gateway, provider), count)
        operator.get("/admin/")  # the first page of a process compiles the templates
        [(rollups, size)] = database.execute(f"SELECT count(*), pg_total_relation_size('{RECORDS}') FROM {ROLLUPS}")
        print(
            f"{count:,} records in {size / 2**30:.1f} GB, {rollups:,} roll-ups. Median (slowest) of {ROUNDS}, in ms.\n"
        )
        print("| Page | Operator | Tenant member |\n|---|--:|--:|")
        slowest = 0.0
        for name, addresses in pages(database).items():
            times = measure(clients, addresses)
            slowest = max(slowest, *map(statistics.median, times))
            print(f"| {name} |", *(f"{statistics.median(each):.0f} ({max(each):.0f}) |" for each in times), flush=True)
        print(f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
