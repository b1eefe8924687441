"""Candor's features, each through the interface that users call."""

import json
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import aiohttp

from benchmarks import gateways, load, work
from benchmarks.gateways import Gateway
from benchmarks.tables import table
from tests import calls, cluster, servers

AUTH = {"authorization": f"Bearer {calls.KEY}"}
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
CHECKED = {"type": "json_schema", "json_schema": {"name": "out", "schema": SCHEMA, "strict": True}}
SMALL = work.small("", "chat", "messages")


@contextmanager
def candor(config: dict[str, list[dict[str, object]]], **env: str) -> Iterator[Gateway]:
    with ExitStack() as stack:
        with gateways.on_first_core():
            gateway = stack.enter_context(gateways.candor(config, **env))
        yield gateway


async def cpu(gateway: Gateway, job: work.Work, seconds: float, once: load.Once | None = None) -> float:
    """Records are stored within it, but their roll-up and review may fall to a later figure."""
    return (await load.cpu_ms({gateway: once or load.sender(gateway, job)}, job.concurrency, seconds / 3, False))[0]


async def pairs(provider_url: str, seconds: float) -> None:
    rows = []
    with candor(gateways.configuration(provider_url)) as gateway:
        for client in calls.PROTOCOLS:
            rows.append([client])
            for provider in calls.PROTOCOLS:
                whole, stream = [
                    await cpu(gateway, make("", client, provider), seconds) for make in (work.small, work.long_stream)
                ]
                rows[-1].append(f"{whole:.2f} / {stream:.1f}")
    table(["CPU ms, small / stream. Client, to:", *calls.PROTOCOLS], rows)


async def features(provider_url: str, seconds: float) -> None:
    turn = work.work("Responses turn, not stored", "responses", "messages")
    jobs = [
        *map(work.history, (1, 3, 10)),
        work.work("Small request with a checked schema", "chat", "messages", response_format=CHECKED),
        turn,
        work.work("Responses turn, stored", "responses", "messages", store=True),
    ]
    with candor(gateways.configuration(provider_url)) as gateway:
        rows = [[job.name, await cpu(gateway, job, seconds)] for job in jobs]
        rows.append(["WebSocket turn of 15 events", await cpu(gateway, turn, seconds, _socket_turn(gateway, turn))])
        rows += [[job.name, await cpu(gateway, job, seconds)] for job in await _turn_500(gateway)]
    table(["Work", "CPU ms"], rows)


def _socket_turn(gateway: Gateway, turn: work.Work) -> load.Once:
    idle: dict[aiohttp.ClientSession, list[aiohttp.ClientWebSocketResponse]] = {}

    async def once(session: aiohttp.ClientSession) -> float:
        sockets = idle.setdefault(session, [])
        socket = sockets.pop() if sockets else await session.ws_connect(gateway.url + turn.path, headers=AUTH)
        await socket.send_json(json.loads(turn.body) | {"type": "response.create"})
        while (kind := (await socket.receive_json())["type"]) != "response.completed":
            if kind in ("error", "response.failed"):
                raise load.NotServed(kind)
        sockets.append(socket)
        return 0

    return once


async def _turn_500(gateway: Gateway) -> list[work.Work]:
    items, previous = [], None
    async with aiohttp.ClientSession(gateway.url, headers=AUTH) as session:
        for number in range(499):
            said = {"role": "user", "content": work.prose(500, number)}
            body = {"model": "m-messages", "input": [said], "previous_response_id": previous}
            reply = await (await session.post("/v1/responses", json=body)).json()
            items, previous = [*items, said, *reply["output"]], reply["id"]
    last = {"role": "user", "content": "Go on."}
    return [
        work.work(
            "Turn 500 of a stored chain",
            "responses",
            "messages",
            False,
            2,
            input=[last],
            previous_response_id=previous,
            store=True,
        ),
        work.work("The same history sent whole", "responses", "messages", False, 2, input=[*items, last]),
    ]


async def deployments(provider_url: str, seconds: float) -> None:
    limited, unlimited = gateways.configuration(provider_url), gateways.configuration(provider_url, limits=False)
    large = gateways.configuration(provider_url)
    large["tenants"][1]["keys"] = [{"name": str(i), "secret": f"sk-made-up-{i:020}"} for i in range(10_000)]
    large["models"] += [large["models"][0] | {"name": f"model-{i}", "aliases": [f"alias-{i}-*"]} for i in range(1000)]
    with ExitStack() as stack:
        postgres = stack.enter_context(servers.postgres())

        def shared() -> dict[str, str]:
            return cluster.joining(postgres.new_database(), stack.enter_context(servers.redis()))

        started = {
            "SQLite, no limits": stack.enter_context(candor(unlimited)),
            "SQLite, all limits": stack.enter_context(candor(limited)),
            "SQLite, all limits, 10,000 keys and 1,000 models": stack.enter_context(candor(large)),
            "Postgres and Redis, no limits": stack.enter_context(candor(unlimited, **shared())),
            "Postgres and Redis, all limits": stack.enter_context(candor(limited, **shared())),
        }
        costs = await load.cpu_ms({g: load.sender(g, SMALL) for g in started.values()}, SMALL.concurrency, seconds)
        rows = [
            [name, cost, g.idle_share * 100, round(g.megabytes())]
            for (name, g), cost in zip(started.items(), costs, strict=True)
        ]
    table(["Small request, translated", "Gateway's CPU ms", "Idle, % of a core", "MB"], rows)


async def operation(provider_url: str, seconds: float) -> None:
    rows = []

    @contextmanager
    def timed(name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        rows.append([name, round((time.perf_counter() - began) * 1000)])

    with ExitStack() as stack, gateways.on_first_core():
        home = stack.enter_context(tempfile.TemporaryDirectory())
        with timed("`serve` to ready, on an empty database"), ExitStack() as first:
            first.enter_context(servers.serve(gateways.configuration(provider_url), home=home))
        with timed("`serve` to ready, again"):
            served = stack.enter_context(servers.serve(home=home))
        keys = [{"name": str(i), "secret": f"sk-made-up-{i:020}"} for i in range(1000)]
        with timed("`apply` of 1,000 new keys"):
            served.apply({"tenants": [{"name": "many", "keys": keys}]})
        for command in ("key create", "export"):
            with timed(f"`{command}`"):
                assert served.run(*command.split()).returncode == 0
        token = re.findall(r"\S{30,}", served.run("token", "create", "--user", "admin").stdout)[-1]
        for path in ("/api/keys", "/api/records", "/api/usage"):
            served.http.get(path, headers={"authorization": f"Bearer {token}"}).raise_for_status()
            with timed(f"`GET {path}`"):
                served.http.get(path, headers={"authorization": f"Bearer {token}"})
    table(["Operation", "ms"], rows)


PARTS = {"pairs": pairs, "features": features, "deployments": deployments, "operation": operation}
