"""Clients that keep a gateway busy, and a provider that does what each prompt tells it."""

import asyncio
import itertools
import json
import random
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import aiohttp

from tests.calls import KEY, PAIRS, request
from tests.provider import Raw, as_json, error
from tests.replies import REPLIES, Answer, sse

ENDS = {"chat": b"[DONE]", "responses": b"response.completed", "messages": b"message_stop", "gemini": b'"STOP"'}


def frames_of(protocol, text="One two three."):
    return [sse([frame]) for frame in REPLIES[protocol](Answer(text))[1]]


@cache
def _fine(protocol, streams):
    return Raw(frames_of(protocol, "Fine.")) if streams else as_json(REPLIES[protocol](Answer("Fine."))[0])


def obedient(received):
    """A script for the provider."""
    if b'"refuse"' in received.raw:
        return error(400)
    if b'"fail"' in received.raw:
        return error(500, x_should_retry="false")
    if b'"reset"' in received.raw:
        return Raw(frames_of(received.protocol)[:3], reset=True)
    if b'"garble"' in received.raw:
        return Raw([*frames_of(received.protocol)[:3], b"data: {\xff\n\n"])
    if received.streams and (b'"dawdle"' in received.raw or b'"leave"' in received.raw):
        frames = frames_of(received.protocol)
        return Raw([*frames[:3], 0.5, *frames[3:]])
    return _fine(received.protocol, received.streams)


@dataclass(slots=True)
class Outcome:
    prompt: str
    status: int | None = None  # None where no reply began
    id: str | None = None
    whole: bool = False
    connected: bool = True


def session():
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(300))


async def call(http, url, client, model, stream, prompt, key=KEY):
    path, body = request(client, model, stream, prompt)
    outcome = Outcome(prompt)
    try:
        async with http.post(url + path, data=json.dumps(body), headers={"x-api-key": key}) as response:
            outcome.status, outcome.id = response.status, response.headers["x-request-id"]
            if prompt == "leave":
                response.close()
            else:
                reply = await response.read()
                outcome.whole = response.status == 200 and (not stream or ENDS[client] in reply)
    except aiohttp.ClientError as failure:
        outcome.connected = not isinstance(failure, aiohttp.ClientConnectorError)
    return outcome


async def mixed(urls, turns, prompts, outcomes, key=KEY, clients=16):
    """One request for each turn, over all pairs, streamed or not. A refused connection goes to the next server."""
    chance = random.Random(1)

    async def client(http):
        for _ in turns:
            prompt = chance.choice(prompts)
            asked = (*chance.choice(PAIRS), prompt in ("leave", "dawdle") or chance.random() < 0.5, prompt, key)
            for url in chance.sample(urls, len(urls)):
                if (outcome := await call(http, url, *asked)).connected:
                    break
            outcomes.append(outcome)

    async with session() as http:
        await asyncio.gather(*(client(http) for _ in range(clients)))


@contextmanager
def under_load(*gateways, key=KEY):
    """Yields the outcomes, a list that grows until the block ends."""
    outcomes, over = [], threading.Event()
    turns = itertools.takewhile(lambda _: not over.is_set(), itertools.count())
    load = mixed([gateway.url for gateway in gateways], turns, ["Hello"] * 4 + ["dawdle"], outcomes, key)
    thread = threading.Thread(target=asyncio.run, args=[load])
    thread.start()
    try:
        yield outcomes
    finally:
        over.set()
        thread.join()
