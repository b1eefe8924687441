"""One HTTP request and its response, on plain ASGI."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import parse_qs

import zstandard

from gateway.serving.connections import Connection
from gateway.serving.intake import Intake
from gateway.steps import crowded
from gateway.steps.delivery import Outlet
from protocols.failure import Failure, invalid
from protocols.wire import Json

Scope = dict[str, Any]
Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

MAX_BODY_BYTES = 32 * 2**20
UPLOAD_SILENCE_SECONDS, UPLOAD_SECONDS = 10, 300
MAX_GZIP_MEMBERS = 16  # each costs time, even an empty one


def headers_of(scope: Scope) -> dict[str, str]:
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


class Http(Outlet):
    """Under `candor serve` it also has its connection, which saves a task, a timer and a wake-up for each event."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self.headers = headers_of(scope)
        self.hung_up = False
        self.intake = Intake()
        self._connection: Connection | None = scope.get(Connection.KEY)
        self.write_now = self._connection.write_chunk if self._connection else None
        self._watcher: asyncio.Task[None] | None = None
        self._task: asyncio.Task[Any] | None = None

    @property
    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.scope["query_string"].decode("latin-1"))

    async def json(self) -> Json:
        """From here on, a hang-up cancels the calling task."""
        data = await self._body()
        self._task = asyncio.current_task()
        if self._connection:
            self._connection.watch(self._on_hang_up)
        else:
            self._watcher = asyncio.create_task(self._watch())
        encoding = self.headers.get("content-encoding", "identity").strip().lower()
        if encoding not in ("identity", ""):
            self.intake.add(len(data := _decompressed(data, encoding)))
        return await crowded.decoded(data)

    def admitted(self) -> None:
        self.intake.end()

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        """A write must follow at once."""
        if self._connection:
            self._connection.join_next_writes()
        pairs = zip(map(str.encode, headers), map(str.encode, headers.values()), strict=True)
        await self._send({"type": "http.response.start", "status": status, "headers": list(pairs)})

    async def write(self, data: bytes, last: bool = False) -> None:
        if last:
            self.stop_watching()
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    def stop_watching(self) -> None:
        self._task = None
        if self._watcher:
            self._watcher.cancel()
            self._watcher = None

    async def _body(self) -> bytes:
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and int(declared[:20]) > MAX_BODY_BYTES:
            raise _too_large()
        pieces, size, loop = [], 0, asyncio.get_running_loop()
        deadline = loop.time() + UPLOAD_SECONDS
        try:
            while True:
                if self._connection and self._connection.has_whole_body():
                    message = await self._receive()
                else:
                    async with asyncio.timeout_at(min(deadline, loop.time() + UPLOAD_SILENCE_SECONDS)):
                        message = await self._receive()
                if message["type"] == "http.disconnect":
                    self.hung_up = True
                    raise asyncio.CancelledError
                pieces.append(message.get("body", b""))
                size += len(pieces[-1])
                if size > MAX_BODY_BYTES:
                    raise _too_large()
                if not message.get("more_body"):
                    return b"".join(pieces)
                self.intake.add(len(pieces[-1]))
        except TimeoutError:
            raise Failure(408, "upload_stalled", "The request's body stopped arriving.", retryable=True) from None

    async def _watch(self) -> None:
        await self._receive()
        self._on_hang_up()

    def _on_hang_up(self) -> None:
        if self._task:
            self.hung_up = True
            self._task.cancel()


def _gunzipped(data: bytes, limit: int) -> bytes:
    plain = b""
    for _ in range(MAX_GZIP_MEMBERS):
        member = zlib.decompressobj(wbits=31)
        plain += member.decompress(data, limit - len(plain))
        data = member.unused_data
        if len(plain) == limit or (member.eof and not data):
            return plain
    raise EOFError


DECOMPRESSORS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": _gunzipped,
    "zstd": lambda data, limit: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(limit),
}


def _decompressed(data: bytes, encoding: str) -> bytes:
    if encoding not in DECOMPRESSORS:
        raise Failure(415, "unsupported_encoding", f"Content-Encoding must be one of {', '.join(DECOMPRESSORS)}.")
    try:
        plain = DECOMPRESSORS[encoding](data, MAX_BODY_BYTES + 1)
    except (EOFError, zlib.error, zstandard.ZstdError):
        raise invalid("", f"is not valid {encoding}") from None
    if len(plain) > MAX_BODY_BYTES:
        raise _too_large()
    return plain


def _too_large() -> Failure:
    return Failure(413, "request_too_large", f"The body is larger than {MAX_BODY_BYTES // 2**20} MB.")
