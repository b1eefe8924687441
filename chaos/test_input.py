"""Input past each limit is refused quickly, and large input within them holds up nobody else."""

import gzip
import itertools
import json
import socket
import threading
import time
from contextlib import contextmanager

import httpx
import pytest
import zstandard

from chaos.crowds import CROWDS, crowd
from chaos.gauges import cpu_seconds, megabytes, peak_megabytes
from chaos.load import frames_of
from chaos.schemas import COSTLY_TO_CHECK, COSTLY_TO_COMPILE
from tests.calls import KEY, error_code, request
from tests.protocols.harness import output, tools
from tests.provider import Raw, as_json
from tests.replies import REPLIES, Answer

MB = 2**20
AUTH = {"x-api-key": KEY}
CHAT = "/v1/chat/completions"


def body(**fields):
    return json.dumps(request("chat", **fields)[1]).encode()


PAST_THE_LIMITS = {
    "33 MB": (lambda: b" " * 33 * MB, None, 413),
    "33 MB in chunks": (lambda: (b" " * MB for _ in range(33)), None, 413),
    "a gzip bomb of 4 GB": (lambda: gzip.compress(b" " * 16 * MB) * 256, "gzip", 413),
    "a zstd bomb of 4 GB": (lambda: zstandard.compress(b" " * 16 * MB) * 256, "zstd", 413),
    "a million empty gzip members": (lambda: gzip.compress(b"") * 10**6, "gzip", 400),
    "257 levels": (lambda: b'{"a":' * 257 + b"1" + b"}" * 257, None, 400),
    "a million levels": (lambda: b"[" * 10**6, None, 400),
    "ten million values": (lambda: b'{"a":[' + b"[]," * 10**7 + b"1]}", None, 400),
    "ten million escapes, cut short": (lambda: b'{"a":"' + b"\\\\" * 10**7, None, 400),
    "a million halves of surrogate pairs": (lambda: b'{"a":"' + rb"\ud83d" * 10**6 + b'"}', None, 400),
    "a number of a million digits": (lambda: b'{"a":' + b"9" * 10**6 + b"}", None, 400),
    "2,001 tools": (lambda: body(**tools("chat", *map(str, range(2001)))), None, 400),
    "101 stop sequences": (lambda: body(stop=list(map(str, range(101)))), None, 400),
    "a model's name of 10 MB": (lambda: body(model="chat" * (10 * MB // 4)), None, 400),
} | {name: (lambda s=schema: body(**output("chat", s)), None, 400) for name, schema in COSTLY_TO_COMPILE.items()}


@contextmanager
def capped(gateway, record_property):
    """In processor time, which other work on the machine does not stretch, and loosely in real time."""
    peak_megabytes(gateway)
    memory, cpu, clock = megabytes(gateway), cpu_seconds(gateway), time.monotonic()
    yield
    seconds, growth = time.monotonic() - clock, peak_megabytes(gateway) - memory
    record_property("took", f"{seconds * 1000:.0f} ms and {growth} MB")
    assert cpu_seconds(gateway) - cpu < 1
    assert seconds < 5
    assert growth < 150


@pytest.mark.parametrize("name", PAST_THE_LIMITS)
def test_refusal_of(gateway, provider, name, record_property):
    make, encoding, status = PAST_THE_LIMITS[name]
    content, headers = make(), AUTH | {"content-encoding": encoding or "identity"}
    with capped(gateway, record_property):
        assert gateway.http.post(CHAT, content=content, headers=headers).status_code == status
    assert provider.received == []


@pytest.mark.parametrize("name", COSTLY_TO_CHECK)
def test_a_check_of(gateway, provider, name, record_property):
    schema, answer = COSTLY_TO_CHECK[name]
    provider.script(as_json(REPLIES["chat"](Answer(json.dumps(answer)))[0]))
    with capped(gateway, record_property):
        response = gateway.http.post(CHAT, content=body(**output("chat", schema)), headers=AUTH)
    assert error_code(response.json()) == "schema_too_costly"


def test_stop_sequences_that_nearly_match(gateway, provider, record_property):
    provider.script(as_json(REPLIES["responses"](Answer("a" * 100_000))[0]))
    content = body(model="responses", stop=["a" * (999 - n) + "b" for n in range(100)])
    with capped(gateway, record_property):
        assert gateway.http.post(CHAT, content=content, headers=AUTH).is_success


@pytest.mark.parametrize(("count", "length"), [(1, 31 * MB), (600_000, 20)])
def test_messages_just_within_the_limits_are_served(gateway, provider, long, count, length, record_property):
    if count > 1 and not long:
        pytest.skip("only in the long form")
    provider.script(as_json(REPLIES["messages"](Answer("Fine."))[0]))
    content = body(model="messages", messages=[{"role": "user", "content": "a" * length}] * count)
    peak_megabytes(gateway)
    memory, cpu = megabytes(gateway), cpu_seconds(gateway)
    assert gateway.http.post(CHAT, content=content, headers=AUTH, timeout=300).is_success
    growth = peak_megabytes(gateway) - memory
    record_property("took", f"{cpu_seconds(gateway) - cpu:.1f} s of processor time and {growth} MB")
    assert growth < 1000


def connect(gateway):
    return socket.create_connection(("127.0.0.1", httpx.URL(gateway.url).port), 15)


def test_endless_headers(gateway, record_property):
    with capped(gateway, record_property), connect(gateway) as client, pytest.raises(ConnectionError):
        client.sendall(b"GET /healthz HTTP/1.1\r\nx-long: ")
        for _ in range(200):
            client.sendall(b"x" * MB)


def test_a_stalled_upload_and_stalled_headers(gateway):
    with connect(gateway) as in_body, connect(gateway) as in_head:
        in_body.sendall(f"POST {CHAT} HTTP/1.1\r\nx-api-key: {KEY}\r\ncontent-length: 100\r\n\r\n{{".encode())
        in_head.sendall(f"POST {CHAT} HTTP/1.1\r\nx-api".encode())
        assert in_body.recv(1000).startswith(b"HTTP/1.1 408")
        assert in_head.recv(1000) == b""


def of_two_megabytes(name, model):
    def made(count):
        _, path, fields = crowd(name, count, model)
        return path, json.dumps(fields, separators=(",", ":")).encode()

    small, large = (len(made(count)[1]) for count in (4000, 8000))
    return made(4000 + (2 * MB - small) * 4000 // (large - small) * 95 // 100)


def longest_delay(gateway, path, content):
    """The longest gap in a stream that ticks beside the request, counting only time in which the gateway ran."""
    gaps, flowing, done = [], threading.Event(), threading.Event()

    def listen():
        with httpx.stream(
            "POST", gateway.url + CHAT, content=body(stream=True), headers=AUTH, trust_env=False
        ) as ticks:
            last = None
            for _ in ticks.iter_raw():
                now = time.monotonic(), cpu_seconds(gateway)
                gaps.append(min(now[0] - last[0], now[1] - last[1]) if last else 0)
                last = now
                flowing.set()
                if done.is_set():
                    return

    listener = threading.Thread(target=listen)
    listener.start()
    try:
        assert flowing.wait(20)
        response = gateway.http.post(path, content=content, headers=AUTH)
        assert response.status_code in (200, 400)
        time.sleep(0.1)  # freeing the request is part of its cost
    finally:
        done.set()
        listener.join()
    return max(gaps) * 1000


@pytest.mark.parametrize("name", CROWDS)
def test_other_streams_flow_beside_2_mb_of(gateway, provider, long, name, record_property):
    if not long and name not in ("turns", "branches that share a definition"):
        pytest.skip("only in the long form")
    first, tick = frames_of("chat")[:2]

    def script(received):
        if received.protocol == "chat":
            return Raw(itertools.chain([first], itertools.cycle([tick, 0.002])))
        return as_json(REPLIES[received.protocol](Answer("Fine."))[0])

    provider.script(script)
    path, content = of_two_megabytes(name, "gemini" if name in ("cache marks", "forged seals") else "messages")
    delays = [longest_delay(gateway, path, content) for _ in range(3)]
    record_property("delays in ms", [round(delay) for delay in delays])
    if name in ("unknown fields", "calls without IDs") and 50 <= min(delays) < 150:
        pytest.xfail("parsing this JSON is one native call, which alone takes that long")
    # The listener's own waits for a processor only add to a delay. The short form must hold on a slow machine.
    assert min(delays) < (50 if long else 150)
