"""A scripted provider on loopback. It speaks all four protocols, under any path prefix, and notes what it is sent."""

import asyncio
import json
import threading
from dataclasses import dataclass, field

from aiohttp import web

from tests.replies import REPLIES, Answer, sse


@dataclass
class Raw:
    """A reply given byte for byte. A step is bytes to write, or seconds to wait."""

    steps: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})
    wait: float = 0  # before the headers
    reset: bool = False  # break the connection after the steps


def as_json(body, status=200, wait=0, **headers):
    headers = {"content-type": "application/json"} | {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw([json.dumps(body).encode()], status, headers, wait)


def error(status, message="scripted failure", **headers):
    return as_json({"error": {"message": message, "type": "scripted"}}, status, **headers)


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    raw: bytes
    hung_up: bool = False

    @property
    def body(self):
        return json.loads(self.raw or "{}")

    @property
    def protocol(self):
        return next((name for name in ("chat", "responses", "messages") if f"/{name}" in self.path), "gemini")

    @property
    def streams(self):
        return bool(self.body.get("stream")) or "streamGenerateContent" in self.path


class Provider:
    def __init__(self):
        self.script()
        self._loop = asyncio.new_event_loop()
        application = web.Application(client_max_size=2**27)
        application.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(application, handler_cancellation=True, shutdown_timeout=0.1)
        self._loop.run_until_complete(self._runner.setup())
        self._loop.run_until_complete(web.TCPSite(self._runner, "127.0.0.1", 0, backlog=4096).start())
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def script(self, *replies):
        """Each is an Answer, a Raw, or a function from a Received to one. The last repeats."""
        self._replies, self.received = list(replies) or [Answer("Fine.")], []

    @property
    def last(self):
        return self.received[-1]

    def stop(self):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        received = Received(request.method, request.path_qs, headers, await request.read())
        self.received.append(received)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(received) if callable(reply) else reply
        if isinstance(reply, Answer):
            whole, frames = REPLIES[received.protocol](reply)
            reply = Raw([sse([frame]) for frame in frames]) if received.streams else as_json(whole)
        try:
            return await self._send(request, reply)
        except (asyncio.CancelledError, ConnectionError):
            received.hung_up = True
            raise asyncio.CancelledError from None

    async def _send(self, request, reply):
        await asyncio.sleep(reply.wait)
        response = web.StreamResponse(status=reply.status, headers={"x-request-id": "upstream-1"} | reply.headers)
        await response.prepare(request)
        for step in reply.steps:
            await (response.write(step) if isinstance(step, bytes) else asyncio.sleep(step))
        if reply.reset:
            request.transport.abort()
        return response
