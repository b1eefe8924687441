"""Many streams, slow readers, and providers that misbehave."""

import asyncio
import gzip
import itertools
import json
import socket
import time
from contextlib import contextmanager

import httpx
import pytest

from chaos.gauges import megabytes, peak_megabytes, sockets
from chaos.load import ENDS, frames_of, session
from gateway.serving.connections import UNREAD_SECONDS
from tests.calls import KEY, PAIRS, PROTOCOLS, ask, error_code, frames, request
from tests.provider import Raw
from tests.replies import chat_chunk, sse
from tests.servers import eventually

HTML = {"content-type": "text/html"}
JSON = {"content-type": "application/json"}
BEGUN = frames_of("chat")[:2]
PAGE = sse([chat_chunk({"content": "x" * 60_000})])


def test_open_streams(gateway, provider, long, record_property):
    count, words, opened = 2000 if long else 500, [f"w{n:02} " for n in range(20)], []

    def held_open(received):
        events = frames_of(received.protocol, "".join(words))
        yield from events[:5]
        while len(opened) < count:
            yield 1
        yield from events[5:]

    async def stream(http, client, model):
        path, body = request(client, model, stream=True)
        async with http.post(gateway.url + path, json=body, headers={"x-api-key": KEY}) as response:
            opened.append(response.status)
            reply = await response.read()
        places = [reply.find(f'"{word}"'.encode()) for word in words]
        return ENDS[client] in reply and min(places) > 0 and places == sorted(places)

    async def all_at_once():
        async with session() as http:
            return await asyncio.gather(*(stream(http, *PAIRS[n % 16]) for n in range(count)))

    provider.script(lambda received: Raw(held_open(received)))
    assert sum(asyncio.run(all_at_once())) == count
    record_property(f"{count} streams, peak MB", peak := peak_megabytes(gateway))
    assert peak < 400


@contextmanager
def unread_stream(gateway):
    path, body = request("chat", stream=True)
    with socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port), 30) as reader:
        data = json.dumps(body)
        reader.sendall(
            f"POST {path} HTTP/1.1\r\nx-api-key: {KEY}\r\ncontent-length: {len(data)}\r\n\r\n{data}".encode()
        )
        yield reader


def test_a_slow_reader_slows_its_provider(gateway, provider, record_property):
    sent, before = [], megabytes(gateway)

    def pages():
        for _ in range(1000):
            sent.append(len(PAGE))
            yield PAGE
        yield from frames_of("chat")

    provider.script(Raw(pages()))
    with unread_stream(gateway) as reader:
        for _ in range(20):
            reader.recv(10_000)
            time.sleep(0.1)
        record_property("MB taken from the provider, of 60", ahead := sum(sent) // 10**6)
        record_property("MB of growth", growth := megabytes(gateway) - before)
        assert ahead < 30  # the kernel's buffers, on two connections
        assert growth < 20
        tail = b""
        while b"[DONE]" not in tail:
            more = reader.recv(2**20)
            assert more
            tail = tail[-10:] + more


def test_a_reader_that_stops_is_dropped(gateway, provider, long, record_property):
    if not long:
        pytest.skip(f"takes {UNREAD_SECONDS} s")
    provider.script(Raw(itertools.repeat(PAGE)))
    with unread_stream(gateway):
        began = time.monotonic()
        eventually(lambda: provider.received and provider.last.hung_up, UNREAD_SECONDS + 30)
    record_property("seconds", round(time.monotonic() - began))


BAD_PROVIDERS = {
    "hangs before its headers": lambda: (Raw([], wait=60), "provider_timeout"),
    "hangs in its stream": lambda: (Raw([*BEGUN, 60]), "provider_timeout"),
    "resets": lambda: (Raw([*BEGUN, 0.05], reset=True), "stream_cut"),
    "ends early": lambda: (Raw(BEGUN), "stream_cut"),
    "sends HTML as a success": lambda: (Raw([b"<html>Welcome</html>"], headers=HTML), "stream_cut"),
    "sends HTML as an error": lambda: (Raw([b"<h1>Bad gateway</h1>"], 502, HTML), "provider_error"),
    "sends garbage": lambda: (Raw([*BEGUN, b"data: \x00\xff{]\n\n"]), "invalid_provider_reply"),
    "sends an endless error": lambda: (Raw(itertools.repeat(b"x" * 2**16), 500, HTML), "provider_error"),
    "sends an endless event": lambda: (
        Raw(itertools.chain(BEGUN, [b"data: "], itertools.repeat(b"x" * 2**16))),
        "invalid_provider_reply",
    ),
    "sends endless events that say nothing": lambda: (
        Raw(itertools.chain(BEGUN, itertools.repeat(sse([chat_chunk(padding="x" * 2**16)])))),
        "invalid_provider_reply",
    ),
    "sends a compressed bomb": lambda: (
        Raw([gzip.compress(b" " * 2**24, 1)] * 64, headers=JSON | {"content-encoding": "gzip"}),
        "invalid_provider_reply",
    ),
}


@pytest.mark.parametrize("name", BAD_PROVIDERS)
def test_a_provider_that(gateway, provider, long, name, record_property):
    _, code = BAD_PROVIDERS[name]()
    provider.script(lambda _: BAD_PROVIDERS[name]()[0])
    usual, idle = megabytes(gateway), sockets(gateway)
    peak_megabytes(gateway)
    for client in PROTOCOLS if long else PROTOCOLS[:1]:
        response = ask(gateway, client, "impatient", stream=True)
        assert error_code(frames(response.content)[-1] if response.is_success else response.json()) == code
        assert gateway.record(response, KEY)["state"] == "failed"
    record_property("MB of growth", growth := peak_megabytes(gateway) - usual)
    assert growth < 200
    eventually(lambda: sockets(gateway) <= idle + 2)  # one kept alive on each side


def test_a_provider_that_trickles_is_relayed_whole(gateway, provider):
    stream = b"".join(frames_of("chat", "Slow"))
    provider.script(Raw([step for byte in stream for step in (bytes([byte]), 1.5 / len(stream))]))
    reply = ask(gateway, "messages", "impatient", stream=True).content
    assert b'"Slow"' in reply
    assert ENDS["messages"] in reply
