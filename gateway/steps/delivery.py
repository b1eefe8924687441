"""The client's side of an exchange. Headers wait for the first content, which keeps failover possible."""

import asyncio
import math
from collections.abc import Callable, Mapping

from protocols.failure import Failure
from protocols.formats import Format
from protocols.protocol import Protocol
from protocols.reply import StreamWriter
from protocols.wire import Json, encode

HOLD_SECONDS = 25.0
KEEP_ALIVE_SECONDS = 10.0
STREAM_HEADERS = {
    "content-type": "text/event-stream; charset=utf-8",
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
}


class Outlet:
    """Where an answer goes: an HTTP response, a WebSocket, a background job or the probe."""

    write_now: Callable[[bytes], bool] | None = None  # writes more of a stream, unless that takes waiting

    def admitted(self) -> None:
        """From here on the request counts against its caller's limits."""

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        pass

    async def write(self, data: bytes, last: bool = False) -> None:
        pass


class Delivery:
    def __init__(self, outlet: Outlet, client: Protocol, request_id: str) -> None:
        self.headers = {"x-request-id": request_id, "request-id": request_id}
        self.writer: StreamWriter | None = None
        self.begun = False
        self.paused = False  # the writer holds frames that must not leave yet
        self.outlet, self._client, self._id = outlet, client, request_id
        self._spoke = False
        self._write_now: Callable[[bytes], bool] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._keeping_alive: asyncio.Task[None] | None = None

    def stream_through(self, writer: StreamWriter) -> None:
        self.writer = writer
        self._timer = self._timer or asyncio.get_running_loop().call_later(HOLD_SECONDS, self._on_timer)

    async def flush(self, last: bool = False) -> None:
        assert self.writer
        data, self._spoke = b"".join(self.writer.out), True
        self.writer.out.clear()
        if not self.begun:
            self.begun = True
            await self.outlet.begin(200, self.headers | STREAM_HEADERS)
            self._write_now = self.outlet.write_now
        await self.outlet.write(data, last)

    def flush_now(self, frames: list[bytes]) -> bool:
        if self._write_now and self._write_now(b"".join(frames)):
            self._spoke = True
            frames.clear()
            return True
        return False

    async def send_whole(self, body: Json, status: int = 200) -> None:
        await self.send_bytes(encode(body), status)

    async def send_bytes(self, data: bytes, status: int = 200) -> None:
        self.begun = True
        await self.outlet.begin(
            status, self.headers | {"content-type": "application/json", "content-length": str(len(data))}
        )
        await self.outlet.write(data, True)

    async def send_failure(self, failure: Failure) -> None:
        if self.begun and self.writer:
            if self.writer.out and not self.paused:
                await self.flush()
            self.writer.out.clear()
            if self._client.format is Format.GEMINI:
                await asyncio.sleep(0.05)  # Gemini CLI sees an error only in a read of its own
            self.writer.fail(failure)
            return await self.flush(last=True)
        self.headers["x-should-retry"] = "true" if failure.retryable else "false"
        if failure.status == 429 or failure.retry_after is not None:
            self.headers["retry-after"] = str(math.ceil(failure.retry_after or 1))
        await self.send_whole(self._client.write_error(failure, self._id), failure.status)

    def stop_keeping_alive(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _on_timer(self) -> None:
        idle = self._keeping_alive is None or self._keeping_alive.done()
        if self.writer and idle and not self._spoke and not self.paused:
            self._keeping_alive = asyncio.create_task(self._keep_alive(self.writer))
        self._spoke = False
        self._timer = asyncio.get_running_loop().call_later(KEEP_ALIVE_SECONDS, self._on_timer)

    async def _keep_alive(self, writer: StreamWriter) -> None:
        if writer is self.writer and self._timer and not self._timer.cancelled() and not self.paused:
            writer.keep_alive()
            await self.flush()
            self._spoke = False
