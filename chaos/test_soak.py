import asyncio
import sqlite3
from collections import Counter
from contextlib import closing

from chaos.gauges import megabytes, sockets
from chaos.load import mixed, obedient
from tests.servers import eventually

ROUNDS = 10
PROMPTS = ["Hello"] * 170 + ["refuse"] * 8 + ["fail"] * 8 + ["leave"] * 12 + ["reset", "garble"]
# These have a row for each request that is still within its retention, or for each minute and hour of use.
GROWING = ("telemetry_requestrecord", "telemetry_mark", "telemetry_markcount", "telemetry_rollup")


def rows(gateway):
    with closing(sqlite3.connect(gateway.home / "candor.sqlite3")) as database:
        tables = [name for [name] in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return {name: database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in tables}


def test_mixed_requests_level_off(gateway, provider, long, record_property):
    total, outcomes, memory, connections, before = 100_000 if long else 4000, [], [], [], rows(gateway)
    for _ in range(ROUNDS):
        provider.script(obedient)
        asyncio.run(mixed([gateway.url], iter(range(total // ROUNDS)), PROMPTS, outcomes, clients=64))
        eventually(lambda: rows(gateway)["telemetry_requestrecord"] == len(outcomes), 60)
        memory.append(megabytes(gateway))
        connections.append(sockets(gateway))
    record_property("outcomes", dict(Counter((outcome.prompt, outcome.status) for outcome in outcomes)))
    record_property("MB after each round", memory)
    record_property("sockets after each round", connections)
    assert all(outcome.whole == (outcome.prompt == "Hello") for outcome in outcomes)
    assert memory[-1] < min(150, memory[ROUNDS // 2] + 10)
    assert max(connections) < 64 + 20  # those kept alive to the provider, and the process's own
    after = rows(gateway)
    assert {name for name in after if after[name] != before[name]} <= {*GROWING, "sqlite_sequence"}
    eventually(lambda: sum(file.stat().st_size for file in gateway.home.glob("spool/*/*")) == 0)
