"""A provider's response. Its body can be taken inside the socket's own callback, so that an event wakes no task."""

import asyncio
import zlib
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Self

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from gateway.upstream.pool import Connection
from protocols.failure import Failure, bad_reply
from protocols.provider_errors import read_error_body

MAX_REPLY_BYTES = 64 * 2**20
MAX_STREAM_BYTES = 128 * 2**20  # an event takes some 300 bytes for each token
MAX_ERROR_BYTES = 64_000
BATCH_BYTES = 2**16  # after so many, reading waits for the task's turn. Headers may not be longer.
MAX_INFLATED_BYTES = 16 * 2**20  # from one batch
LINGER_SECONDS = 1
REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")

Take = Callable[[bytes], bool]  # returns whether it is ready for more


class Response(asyncio.Protocol):
    status = 0
    _ended = _reusable = _lingering = _paused = False
    _size = _batch = 0  # in bytes: of the finished batches, and of this one
    _batch_has_body = False
    _failure: Failure | None = None
    _inflater: "zlib._Decompress | None" = None

    def __init__(self, connection: Connection, silence_seconds: float) -> None:
        self.headers: dict[str, str] = {}
        self._connection, self._loop = connection, asyncio.get_running_loop()
        self._pieces: list[bytes] = []
        self.on_body = self._pieces.append
        self._parser = HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # as other clients do. The danger is to a server behind a proxy.
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        # Done whenever the caller has something to see to. Its result is true if `_take` wants a pause.
        self._waiter: asyncio.Future[bool] = self._loop.create_future()
        self._take: Take = _discard
        self._silence_seconds, self._heard = silence_seconds, monotonic()
        self._timer = self._loop.call_later(silence_seconds, self._check_silence)
        connection.transport.set_protocol(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    @property
    def request_id(self) -> str | None:
        found = next(filter(None, map(self.headers.get, REQUEST_ID_HEADERS)), None)
        return found and found[:200].encode("ascii", "replace").decode()

    async def begun(self) -> None:
        await self._waiter
        if self._failure and not self.status:
            raise self._failure

    async def raise_for_status(self) -> None:
        if self.status != 200:
            raise read_error_body(self.status, await self._read(MAX_ERROR_BYTES), self.headers)

    async def read_all(self) -> bytes:
        data = await self._read(MAX_REPLY_BYTES)
        if len(data) > MAX_REPLY_BYTES:
            raise _too_long(MAX_REPLY_BYTES)
        return data

    async def pour(self, take: Take) -> bool:
        """Gives `take` the body as it arrives. True once it has all of it, and false if it wants a pause first."""
        take = partial(self._inflate_for, take) if self._inflater else take
        while True:
            if self._pieces:
                waiting = b"".join(self._pieces)
                self._pieces.clear()
                if not take(waiting):
                    return False
            if self._failure:
                raise self._failure
            if self._ended:
                return True
            if await self._expect(take):
                return False

    def expect_end(self) -> None:
        """A body ends a moment after its last event. Letting it do so saves the next call a new connection."""
        self._lingering = True

    def release(self) -> None:
        if self._lingering and not (self._ended or self._failure):
            self._timer.cancel()
            self._timer = self._loop.call_later(LINGER_SECONDS, self._wake)
            self._expect(_discard).add_done_callback(lambda _: self._hand_back())
        else:
            self._hand_back()

    def _hand_back(self) -> None:
        self._timer.cancel()
        transport = self._connection.transport
        transport.set_protocol(self._connection)
        del self._parser, self._take  # they refer back to this
        if self._reusable and not self._failure and self._connection.clean:
            self._read_on()
            self._connection.put_back()
        else:
            transport.abort()

    def data_received(self, data: bytes) -> None:
        self._heard = monotonic()
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._reusable = False
            self._fail(bad_reply("The provider's answer is not valid HTTP.", "stream_cut"))
        if pieces := self._pieces:
            self._batch_has_body = True
            if not self._waiter.done():
                try:
                    if not self._take(b"".join(pieces)):
                        self._waiter.set_result(True)
                except Exception as error:
                    self._waiter.set_exception(error)
                pieces.clear()
        self._batch += len(data)
        if self._batch > BATCH_BYTES:
            self._end_batch()

    def connection_lost(self, error: Exception | None) -> None:
        framed = "content-length" in self.headers or "chunked" in self.headers.get("transfer-encoding", "").lower()
        if self.status and not framed and error is None:
            self._ended = True
        self._fail(_broken())

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers[name.decode("latin-1").lower()] = value.decode("latin-1").rstrip()

    def on_message_begin(self) -> None:
        if self._ended:
            raise HttpParserError("a second response")

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) < 200:
            self.headers.clear()
            return
        self.status = status
        if self.headers.get("content-encoding", "").lower() in ("gzip", "deflate"):  # though none was asked for
            self._inflater = zlib.decompressobj(wbits=47)
        self._wake()

    def on_message_complete(self) -> None:
        if self.status:
            self._ended, self._reusable = True, self._parser.should_keep_alive()
            self._wake()

    async def _read(self, limit: int) -> bytes:
        """Stops soon after the limit."""
        pieces: list[bytes] = []

        def take(piece: bytes) -> bool:
            pieces.append(piece)
            return self._size <= limit

        await self.pour(take)
        return b"".join(pieces)

    def _inflate_for(self, take: Take, packed: bytes) -> bool:
        assert self._inflater
        try:
            piece = self._inflater.decompress(packed, MAX_INFLATED_BYTES)
        except zlib.error:
            raise bad_reply("The provider's compressed reply is damaged.") from None
        self._size += len(piece)
        if self._inflater.unconsumed_tail or self._inflater.unused_data or self._size > MAX_STREAM_BYTES:
            raise bad_reply("The provider's compressed reply unpacks to too much, or has more after its end.")
        return take(piece)

    def _end_batch(self) -> None:
        self._size += self._batch
        if not self._batch_has_body:
            self._fail(bad_reply("The provider's headers are too large."))
        elif self._size > MAX_STREAM_BYTES:
            self._fail(_too_long(MAX_STREAM_BYTES))
        elif not (self._ended or self._failure):
            self._paused = True
            self._connection.wire.pause_reading()
            self._wake()
        self._batch, self._batch_has_body = 0, False

    def _expect(self, take: Take) -> asyncio.Future[bool]:
        self._take, self._waiter, self._heard = take, self._loop.create_future(), monotonic()
        self._read_on()
        return self._waiter

    def _read_on(self) -> None:
        if self._paused:
            self._paused = False
            self._connection.wire.resume_reading()

    def _check_silence(self) -> None:
        """Time in which nobody waits for the provider does not count."""
        left = self._silence_seconds - (0 if self._waiter.done() else monotonic() - self._heard)
        if left > 0:
            self._timer = self._loop.call_later(left, self._check_silence)
        else:
            self._fail(silent())

    def _fail(self, failure: Failure) -> None:
        if not self._ended:
            self._failure = self._failure or failure
            self._connection.transport.abort()
        self._wake()

    def _wake(self) -> None:
        if not self._waiter.done():
            self._waiter.set_result(False)


def _discard(piece: bytes) -> bool:
    return True


def silent() -> Failure:
    return Failure(504, "provider_timeout", "The provider was silent for too long.", retryable=True)


def _broken() -> Failure:
    return bad_reply("The connection to the provider broke.", "stream_cut")


def _too_long(limit: int) -> Failure:
    return bad_reply(f"The provider's reply is longer than {limit // 2**20} MB.")
