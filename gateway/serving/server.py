"""The ASGI application. Model endpoints go straight to their views; everything else goes to Django."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.conf import settings
from django.urls import path, re_path

from accounts.database import DatabaseUnavailable, query
from gateway import memory
from gateway.demo.provider import demo_provider
from gateway.limits.alone import insist_on_being_alone
from gateway.process import Process
from gateway.responses.websocket import ResponsesSocket
from gateway.serving import endpoints
from gateway.serving.http import Http, Receive, Scope, Send
from gateway.serving.visit import Visit
from protocols.failure import Failure


class NoSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


_sockets = URLRouter([path("v1/responses", ResponsesSocket.as_asgi()), re_path("", NoSocket.as_asgi())])


class Server:
    def __init__(self, django: Callable[..., Awaitable[None]]) -> None:
        self._django = django
        self._starting: asyncio.Task[Process] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Daphne sends no lifespan events, so whatever comes first starts the process.
        starting = self._starting = self._starting or asyncio.create_task(_started())
        process = starting.result() if starting.done() else await asyncio.shield(starting)
        if scope["type"] == "lifespan":
            await _live(process, receive, send)
        elif scope["type"] == "websocket":
            await _sockets(scope | {"candor.process": process}, receive, send)
        elif found := endpoints.resolve(scope["path"]):
            await _visit(process, Http(scope, receive, send), *found)
        elif settings.DEMO_URL and scope["path"].startswith("/demo/"):
            await demo_provider(Http(scope, receive, send))
        else:
            await self._django(scope | {"candor.process": process}, receive, send)


async def _started() -> Process:
    memory.tune_allocator()
    with suppress(DatabaseUnavailable):
        await query(insist_on_being_alone)
    process = Process()
    await process.start()
    memory.tune_collector()
    return process


async def _live(process: Process, receive: Receive, send: Send) -> None:
    await receive()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    await process.stop()
    await send({"type": "lifespan.shutdown.complete"})


async def _visit(process: Process, http: Http, endpoint: endpoints.Endpoint, arguments: tuple[str, ...]) -> None:
    scope = http.scope
    visit = Visit(
        process, http, endpoint.client or endpoints.client_of(scope["path"], http.headers, scope["query_string"])
    )
    try:
        await endpoint.methods.get(scope["method"], endpoints.unknown)(visit, *arguments)
    except Failure as failure:
        await visit.refuse(failure)
    except asyncio.CancelledError:
        if not http.hung_up:
            raise
    finally:
        http.stop_watching()
        http.intake.end()
