"""A client's connection: what it may hold while it is slow or silent, and what ASGI gives no cheap way to do."""

import asyncio
import resource
import socket
from collections.abc import Callable
from contextlib import suppress

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

MAX_HEAD_BYTES = 64 * 2**10
HEAD_SECONDS = 10
UNREAD_SECONDS = 60
PARTING_SECONDS = 1


def allow_many() -> None:
    """A stream takes two descriptors, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS calls its limit infinite, and then refuses that
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


class _Joining:
    """Stands in for a response's transport, for two writes."""

    def __init__(self, cycle: RequestResponseCycle) -> None:
        self._cycle, self._transport, self._first = cycle, cycle.transport, b""
        self.close = cycle.transport.close

    def write(self, data: bytes) -> None:
        if self._first:
            self._cycle.transport = self._transport
            self._transport.write(self._first + data)
        self._first = data


class Connection(HttpToolsProtocol):
    """It builds on uvicorn's own attributes, so pyproject.toml names one minor version."""

    KEY = "candor.connection"  # in the scope

    _on_hang_up: Callable[[], None] | None = None
    _head_due: float | None = None  # while a request's line and headers are arriving
    _head_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux ends a connection whose peer takes no data for so long
            connection = transport.get_extra_info("socket")
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_SECONDS * 1000)
        self._close_if_silent(self.timeout_keep_alive)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self.scope[self.KEY] = self  # type: ignore[literal-required]
        self._head_due, self._head_bytes = self.loop.time() + HEAD_SECONDS, 0

    def on_headers_complete(self) -> None:
        self._head_due = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_due is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("The request's headers are too large.")
            elif self._idle():
                self._close_if_silent(self._head_due - self.loop.time())
        elif self._idle() and self.transport.get_protocol() is self:
            self._close_if_silent(self.timeout_keep_alive)  # blank lines, or the body of a request already refused

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        on_hang_up, self._on_hang_up = self._on_hang_up, None
        if on_hang_up:
            on_hang_up()

    def on_response_complete(self) -> None:
        self._on_hang_up = None
        super().on_response_complete()

    def has_whole_body(self) -> bool:
        return not self.cycle.more_body

    def watch(self, on_hang_up: Callable[[], None]) -> None:
        """Until the response is complete."""
        self._on_hang_up = on_hang_up
        if self.transport.is_closing():
            on_hang_up()
        else:
            self.flow.resume_reading()  # a large body pauses it, and a hang-up is seen only by reading

    def join_next_writes(self) -> None:
        """Headers then leave with the body's first piece, which saves a packet and the client a wake-up."""
        if not self.pipeline and self.cycle.scope["method"] != "HEAD":
            self.cycle.transport = _Joining(self.cycle)  # type: ignore[assignment]

    def write_chunk(self, data: bytes) -> bool:
        """More of a response that has no Content-Length, unless the client is behind or gone."""
        if self.flow.write_paused or self.transport.is_closing():
            return False
        self.transport.write(b"%x\r\n%b\r\n" % (len(data), data))
        return True

    def shutdown(self) -> None:
        """A request may be on its way, so the connection stays a moment to answer one more."""
        self.retire(within=0)
        self.timeout_keep_alive = PARTING_SECONDS
        if self._idle():
            self._close_if_silent(PARTING_SECONDS)

    def _idle(self) -> bool:
        return self.cycle is None or self.cycle.response_complete

    def _close_if_silent(self, seconds: float) -> None:
        self._unset_keepalive_if_required()
        self.timeout_keep_alive_task = self.loop.call_later(seconds, self.timeout_keep_alive_handler)
