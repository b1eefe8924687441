"""`make bench`: Candor beside a relay that only copies bytes, and beside any peers, in one run."""

import argparse
import asyncio
import os
import sys
from contextlib import ExitStack, suppress

import uvloop

from benchmarks import features, gateways, load, work
from benchmarks.gateways import Gateway
from benchmarks.tables import table

COMPILING_SECONDS = 12  # a peer on Node costs twice as much until its compiler has warmed up


async def side_by_side(all_gateways: list[Gateway], direct: Gateway, seconds: float, only: str) -> None:
    rows = []
    for gateway in all_gateways:
        for job in work.headline()[:2]:
            with suppress(load.NotServed):
                await load.repeat(load.sender(gateway, job), job.concurrency, COMPILING_SECONDS)
    for job in work.headline():
        if only.lower() not in job.name.lower():
            continue
        senders = {}
        for gateway in all_gateways:
            try:
                await load.repeat(once := load.sender(gateway, job), 1, 0.01)
                senders[gateway] = once
            except load.NotServed as refusal:
                print(f"{gateway.name} does not serve {job.name!r}: {refusal}", file=sys.stderr)
        costs = await load.cpu_ms(senders, job.concurrency, seconds)
        latencies = [await load.latency_ms(once, seconds / 4) for once in senders.values()]
        bare = await load.latency_ms(load.sender(direct, job), seconds / 4)
        for gateway, cost, latency in zip(senders, costs, latencies, strict=True):
            added = [through - without for through, without in zip(latency, bare, strict=True)]
            rows.append([job.name, gateway.name, cost, cost / costs[0], *added, round(gateway.megabytes())])
    table(
        ["Work", "Gateway", "CPU ms", "x Candor's", "Added p50 ms", "Added p99 ms", "Added first token ms", "MB"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--peer", action="append", default=[], metavar="NAME=COMMAND", help="may hold {port} and {provider}"
    )
    parser.add_argument("--seconds", type=float, default=5, help="of load for each figure (default: 5)")
    parser.add_argument("--only", default="", help="the work whose name holds this")
    parser.add_argument("--part", choices=["side-by-side", *features.PARTS], action="append", help="default: all")
    options = parser.parse_args()
    parts = options.part or ["side-by-side", *features.PARTS]
    os.sched_setaffinity(0, gateways.CORES[-1:])
    with gateways.listening("provider", f"{sys.executable} -m benchmarks.provider {{port}}") as provider:
        if "side-by-side" in parts:
            commands = [f"relay={sys.executable} -m benchmarks.relay {{port}} {{provider}}", *options.peer]
            with ExitStack() as stack:
                with gateways.on_first_core():
                    started = [stack.enter_context(gateways.candor(gateways.configuration(provider.url)))]
                    started += [
                        stack.enter_context(gateways.listening(*c.split("=", 1), provider.url)) for c in commands
                    ]
                uvloop.run(side_by_side(started, Gateway("direct", provider.url), options.seconds, options.only))
        for name in parts:
            if name in features.PARTS:
                asyncio.run(features.PARTS[name](provider.url, options.seconds))


main()
