"""The ledger's two forms, against each other."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.test import override_settings
from hypothesis import given
from hypothesis import strategies as st

from accounts.ledger import Hold
from accounts.ledger.local import LocalLedger
from accounts.ledger.shared import SharedLedger
from accounts.redis import redis
from tests import servers

LIMITS = {"rate": 3, "tokens": 10, "budget": 10**15}
ids = st.sampled_from("abcdef")
amounts = st.sampled_from([0, 1, 4, 11, 10**14 + 1, 9 * 10**14])
holds = st.dictionaries(st.sampled_from(list(LIMITS)), amounts, min_size=1).map(
    lambda chosen: [Hold(meter, LIMITS[meter], amount, 600, meter == "budget") for meter, amount in chosen.items()]
)
operations = st.one_of(
    st.tuples(st.just("take"), ids, holds),
    st.tuples(st.just("put"), ids, holds, st.sampled_from([0, 7, 10**14 + 3])),
    st.tuples(st.just("raise_spend"), st.just("budget"), amounts),
)


@pytest.fixture(scope="module")
def run():
    async def afresh(work):
        async with redis() as client:
            await client.flushall()
        return [await work(ledger) for ledger in (LocalLedger(), SharedLedger())]

    # In a thread of its own, since the browser's fixture may have a loop running in this one.
    with servers.redis() as url, override_settings(REDIS_URL=url), ThreadPoolExecutor(1) as thread:
        runner = asyncio.Runner()
        yield lambda work: thread.submit(runner.run, afresh(work)).result()
        thread.submit(runner.close)


@given(st.lists(operations, min_size=5, max_size=20))
def test_memory_and_redis_answer_alike(run, steps):
    async def work(ledger):
        results = await asyncio.gather(*[getattr(ledger, name)(*arguments) for name, *arguments in steps])
        return [
            [(reading.held, reading.spent, bool(reading.wait)) for reading in result] if name == "take" else result
            for (name, *_), result in zip(steps, results, strict=True)
        ]

    local, shared = run(work)
    assert local == shared


def test_a_hold_lapses_after_the_wait_that_was_announced(run):
    async def work(ledger):
        hold = [Hold("rate", 1, 1, 0.5)]
        [first], [second] = await asyncio.gather(ledger.take("a", hold), ledger.take("b", hold))
        await asyncio.sleep(second.wait + 0.01)
        [third] = await ledger.take("c", hold)
        return first.wait, 0 < second.wait <= 0.501, third.wait

    assert run(work) == [(0, True, 0)] * 2
