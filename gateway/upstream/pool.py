"""Connections to providers, kept open between calls."""

import asyncio
import socket
import ssl
import time
from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from aiohappyeyeballs import start_connection

from protocols.failure import bad_reply

IDLE_SECONDS = 30
NEXT_ADDRESS_SECONDS = 0.25  # as RFC 8305 advises
UNREACHABLE: dict[type | tuple[type, ...], str] = {  # the narrowest first
    (socket.gaierror, UnicodeError): "its host name was not found. Check its base URL",
    ssl.SSLCertVerificationError: "its certificate is not trusted. Renew it, or set SSL_CERT_FILE",
    ssl.SSLError: "TLS failed. Check whether its base URL should begin with http://",
    TimeoutError: "connecting took too long. Check its base URL and the network",
    OSError: "the connection failed. Check its base URL, and that it is running",
}


class Origin(NamedTuple):
    host: str
    port: int
    secure: bool


class Connection(asyncio.Protocol):
    """Minds its socket between calls. During one, the response does."""

    transport: asyncio.Transport
    wire: asyncio.Transport  # under any TLS, which if paused itself would drop what it holds when the peer closes
    idle_since = 0.0

    def __init__(self, idle: list["Connection"]) -> None:
        self._idle = idle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.transport = self.wire = transport

    async def secure(self, tls: ssl.SSLContext, host: str) -> None:
        transport = await asyncio.get_running_loop().start_tls(self.wire, self, tls, server_hostname=host.rstrip("."))
        if transport is None:
            raise ConnectionResetError
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        self.transport.abort()  # or the next call, perhaps another tenant's, would take this for its answer

    @property
    def clean(self) -> bool:
        """It is open, and all that was written has left."""
        return not (self.transport.is_closing() or self.wire.is_closing() or self.wire.get_write_buffer_size())

    def put_back(self) -> None:
        self.idle_since = time.monotonic()
        self._idle.append(self)


class Pool:
    """Has no limit of its own: a call never waits for another."""

    def __init__(self) -> None:
        self._idle: dict[Origin, list[Connection]] = defaultdict(list)
        self._look_ups: dict[Origin, asyncio.Future[Any]] = {}
        self._sweep: asyncio.TimerHandle | None = None

    def take(self, origin: Origin) -> Connection | None:
        idle = self._idle[origin]
        while idle:
            if (connection := idle.pop()).clean:
                return connection
        return None

    async def connect(self, origin: Origin, seconds: float) -> Connection:
        """Its failures name no address: only operators may know where providers are."""
        loop, connection = asyncio.get_running_loop(), Connection(self._idle[origin])
        self._sweep = self._sweep or loop.call_later(IDLE_SECONDS, self._close_unused)
        try:
            async with asyncio.timeout(seconds):
                addresses = await asyncio.shield(self._look_ups.get(origin) or self._look_up(origin))
                opened = await start_connection(addresses, happy_eyeballs_delay=NEXT_ADDRESS_SECONDS)
                await loop.create_connection(lambda: connection, sock=opened)
                if origin.secure:
                    await connection.secure(self._tls, origin.host)
        except (OSError, UnicodeError) as error:
            reason = next(reason for kind, reason in UNREACHABLE.items() if isinstance(error, kind))
            raise bad_reply(f"The provider cannot be reached: {reason}.", "provider_unreachable") from None
        if not connection.clean:
            raise bad_reply(f"The provider cannot be reached: {UNREACHABLE[OSError]}.", "provider_unreachable")
        return connection

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        self._close_idle(0)

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    def _look_up(self, origin: Origin) -> asyncio.Future[Any]:
        """Calls share one, because look-ups have few threads, and one name that hangs must not take them all."""

        def forget(look_up: asyncio.Future[Any]) -> None:
            del self._look_ups[origin]
            if not look_up.cancelled():
                look_up.exception()  # or asyncio would log it, where every caller had given up

        finding = asyncio.get_running_loop().getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM)
        look_up = self._look_ups[origin] = asyncio.ensure_future(finding)
        look_up.add_done_callback(forget)
        return look_up

    def _close_unused(self) -> None:
        self._close_idle(IDLE_SECONDS)
        self._sweep = asyncio.get_running_loop().call_later(IDLE_SECONDS / 10, self._close_unused)

    def _close_idle(self, seconds: float) -> None:
        before = time.monotonic() - seconds
        for idle in self._idle.values():
            while idle and idle[0].idle_since <= before:
                idle.pop(0).transport.abort()
