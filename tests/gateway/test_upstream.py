"""The client that calls providers, against servers that speak HTTP badly or unusually."""

import asyncio
import gzip
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from functools import wraps
from itertools import pairwise

import pytest
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.upstream import Upstream, pool
from protocols.failure import Failure
from routing.catalog import routes_of
from routing.models import Deployment, Provider
from tests import servers
from tests.calls import FORMATS

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = OK + b"content-length: 5\r\n\r\nhello"
CHUNKED = OK + b"transfer-encoding: chunked\r\n\r\n"
CLOSE = object()


def on_both_loops(test):
    """`serve` runs on uvloop, and Celery's workers and the commands on asyncio's own."""

    @wraps(test)
    def run(*arguments, **named):
        with ThreadPoolExecutor(1) as thread:  # the browser's fixture may have a loop running in this one
            for runner in (uvloop.run, asyncio.run):
                thread.submit(runner, asyncio.wait_for(test(*arguments, **named), 30)).result()

    return run


def route_to(url, **timeouts):
    provider = Provider(name="far", base_url=url, formats=[FORMATS["chat"]])
    [route] = routes_of(
        Deployment(provider=provider, upstream_model="up", pricing={"input": 0, "output": 0}, **timeouts)
    )
    return route


class Far:
    """Answers each request with the next script, of bytes to write and seconds to wait."""

    def __init__(self, scripts):
        self.scripts, self.heads, self.connections, self.closed = list(scripts), [], 0, asyncio.Event()
        self.calls = Upstream()

    async def handle(self, reader, writer):
        self.connections += 1
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                self.heads.append(head)
                for step in self.scripts.pop(0):
                    if step is CLOSE:
                        raise ConnectionError
                    writer.write(step) if isinstance(step, bytes) else await asyncio.sleep(step)
                    await writer.drain()
        writer.close()
        self.closed.set()

    async def get(self, path="/x", **headers):
        return await self.calls.get(self.route, path, headers)

    async def failure(self, **headers):
        with pytest.raises(Failure) as raised:
            await self.get(**headers)
        return raised.value


@asynccontextmanager
async def far(*scripts, tls=None, address="http://127.0.0.1", **timeouts):
    peer = Far(scripts)
    server = await asyncio.start_server(peer.handle, "127.0.0.1", 0, ssl=tls)
    peer.route = route_to(f"{address}:{server.sockets[0].getsockname()[1]}/v1", **timeouts)
    try:
        yield peer
    finally:
        peer.calls.close()
        server.close()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "localhost.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([servers.program("openssl"), *request.split(), "-keyout", path, "-out", path], check=True)
    return path


@pytest.fixture
def tls(certificate):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    return context


HELLOS = {
    "a length": [HELLO],
    "chunks with an extension and a trailer": [CHUNKED + b"2;a=b\r\nhe\r\n3\r\nllo\r\n0\r\nx-late: 1\r\n\r\n"],
    "the connection's end": [b"HTTP/1.0 200 OK\r\n\r\nhello", CLOSE],
    "bare line feeds and a folded header": [b"HTTP/1.1 200 OK\nx-long: a\n b\ncontent-length: 5\n\nhello"],
    "a space after a chunk's size": [CHUNKED + b"5 \r\nhello\r\n0\r\n\r\n"],
    "early hints": [b"HTTP/1.1 103 Early Hints\r\ncontent-encoding: gzip\r\n\r\n" + HELLO],
    "gzip, unasked": [OK + b"Content-Encoding: GZIP\r\n\r\n" + gzip.compress(b"hello"), CLOSE],
}


@pytest.mark.parametrize("name", HELLOS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(cuts=st.sets(st.integers(1, 110), max_size=6))
@on_both_loops
async def test_a_body_is_read_however_it_is_framed_and_cut(name, cuts):
    data, *rest = HELLOS[name]
    steps = [step for start, end in pairwise([0, *sorted(cuts), None]) for step in (data[start:end], 0.001)]
    async with far([*steps, *rest]) as peer:
        assert await peer.get() == b"hello"


@pytest.mark.parametrize("packed", [False, True])
@on_both_loops
async def test_a_long_body_arrives_whole(packed):
    body = b"".join(b"%d," % number for number in range(500_000))
    data, header = (gzip.compress(body, 1), b"content-encoding: gzip\r\n") if packed else (body, b"")
    async with far([OK + header + b"content-length: %d\r\n\r\n" % len(data) + data], [HELLO]) as peer:
        assert (await peer.get(), await peer.get(), peer.connections) == (body, b"hello", 1)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ([CLOSE], "stream_cut"),
        ([HELLO[:-1], CLOSE], "stream_cut"),
        ([CHUNKED + b"5\r\nhello\r\n", CLOSE], "stream_cut"),
        ([b"SSH-2.0-OpenSSH\r\n"], "stream_cut"),
        ([b"HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: h2c\r\n\r\n"], "stream_cut"),
        ([OK + b"x-long: " + b"a" * 2**20], "invalid_provider_reply"),
        ([CHUNKED + b"0\r\nx-long: " + b"a" * 2**20], "invalid_provider_reply"),
        ([OK + b"content-encoding: gzip\r\n\r\nhello", CLOSE], "invalid_provider_reply"),
        ([], "provider_timeout"),
        ([HELLO[:-1]], "provider_timeout"),
    ],
)
@on_both_loops
async def test_a_broken_answer_fails_and_its_connection_is_not_used_again(script, code):
    async with far(script, [HELLO], read_timeout=0.3 if code == "provider_timeout" else 20) as peer:
        assert (await peer.failure()).code == code
        await peer.closed.wait()
        assert (await peer.get(), peer.connections) == (b"hello", 2)


@pytest.mark.parametrize(
    "first",
    [
        [HELLO + HELLO.replace(b"hello", b"stale")],
        [HELLO, 0.02, HELLO.replace(b"hello", b"stale")],
        [HELLO + OK],
        [HELLO.replace(OK, OK + b"connection: close\r\n")],
    ],
)
@on_both_loops
async def test_a_call_never_gets_what_was_sent_for_another(first):
    async with far(first, [HELLO.replace(b"hello", b"fresh")]) as peer:
        assert await peer.get() == b"hello"
        await peer.closed.wait()
        assert await peer.get() == b"fresh"


@on_both_loops
async def test_a_connection_serves_the_next_call_until_it_has_been_idle_too_long(monkeypatch):
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.5)
    async with far([HELLO], [HELLO], [HELLO]) as peer:
        await peer.get(), await peer.get()
        assert peer.connections == 1
        await peer.closed.wait()
        assert (await peer.get(), peer.connections) == (b"hello", 2)


@on_both_loops
async def test_a_stream_that_ends_just_after_its_last_event_keeps_its_connection():
    async with far([CHUNKED + b"4\r\nlast\r\n", 0.02, b"2\r\n\n\n\r\n", 0.02, b"0\r\n\r\n"], [HELLO]) as peer:
        with await peer.calls.send(peer.route, "/x", {}, b"") as response:
            assert not await response.pour(lambda piece: piece != b"last")
            response.expect_end()
        await asyncio.sleep(0.5)
        assert (await peer.get(), peer.connections) == (b"hello", 1)


@on_both_loops
async def test_time_spent_waiting_for_the_client_is_not_the_providers_silence():
    async with far([HELLO[:-2], 0.9, b"lo"], read_timeout=0.5) as peer:
        with await peer.calls.send(peer.route, "/x", {}, b"") as response:
            assert not await response.pour(lambda piece: False)
            await asyncio.sleep(0.8)
            assert await response.read_all() == b"lo"


@on_both_loops
async def test_nothing_can_be_slipped_into_a_requests_head():
    async with far([HELLO]) as peer:
        assert (await peer.failure(authorization="key\r\nx-more: 1")).code == "provider_misconfigured"
        await peer.get("/a b\r\nx-more: 1/é")
        [head] = peer.heads
        assert head.startswith(b"GET /v1/a%20b") and b"\nx-more" not in head


@on_both_loops
async def test_tls_is_verified_and_its_connection_kept(tls, certificate, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    async with far(tls=tls, address="https://localhost") as peer:
        assert "certificate is not trusted" in (await peer.failure()).message
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with far(tls=tls, address="https://127.0.0.1") as peer:
        assert "certificate is not trusted" in (await peer.failure()).message
    long = OK + b"content-length: 3000000\r\n\r\n" + b"a" * 3_000_000
    async with far([long], [HELLO, CLOSE], [HELLO[:-1], CLOSE], tls=tls, address="https://localhost") as peer:
        assert (len(await peer.get()), await peer.get(), peer.connections) == (3_000_000, b"hello", 1)
        await asyncio.sleep(0.2)
        assert ((await peer.failure()).code, peer.connections) == ("stream_cut", 2)


@pytest.mark.parametrize("length", [b"content-length: 1000000\r\n", b""])
@on_both_loops
async def test_a_slow_reader_gets_all_of_a_tls_reply_whose_sender_has_closed(tls, certificate, monkeypatch, length):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    async with far([OK + length + b"\r\n" + b"a" * 10**6, CLOSE], tls=tls, address="https://localhost") as peer:
        with await peer.calls.send(peer.route, "/x", {}, b"") as response:
            pieces = []
            while not await response.pour(pieces.append):  # noqa: ASYNC110
                await asyncio.sleep(0.03)
        assert sum(map(len, pieces)) == 10**6


@on_both_loops
async def test_calls_that_connect_together_share_one_look_up():
    loop, names = asyncio.get_running_loop(), []
    look_up = loop.getaddrinfo
    async with far(*[[HELLO]] * 5, address="http://localhost") as peer:
        loop.getaddrinfo = lambda name, *more, **options: names.append(name) or look_up(name, *more, **options)
        assert await asyncio.gather(*(peer.get() for _ in range(5))) == [b"hello"] * 5
        assert (peer.connections, names.count("localhost")) == (5, 1)


@on_both_loops
async def test_tls_to_a_plain_server_is_named(provider):
    with pytest.raises(Failure, match="should begin with http://"):
        await Upstream().get(route_to(provider.url.replace("http:", "https:")), "/x", {})


@pytest.mark.parametrize(("error", "said"), [(socket.gaierror(), "host name"), (None, "took too long")])
@on_both_loops
async def test_finding_the_address_is_part_of_connecting(error, said):
    async def look_up(*arguments, **options):
        if error:
            raise error
        await asyncio.Event().wait()

    asyncio.get_running_loop().getaddrinfo = look_up
    with pytest.raises(Failure, match=said):
        await Upstream().get(route_to("http://localhost/v1", connect_timeout=0.1), "/x", {})
