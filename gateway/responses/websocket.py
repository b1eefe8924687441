"""WebSocket /v1/responses. Each `response.create` is an ordinary exchange, authorised, limited and recorded."""

import asyncio
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from channels.generic.websocket import AsyncWebsocketConsumer

from gateway.process import Process
from gateway.responses.order import ResponsesOrder
from gateway.responses.turn import ResponsesTurn
from gateway.serving.http import MAX_BODY_BYTES, headers_of
from gateway.serving.visit import authenticate
from gateway.steps import crowded
from gateway.steps.delivery import Outlet
from protocols import openai
from protocols.failure import Failure, invalid
from protocols.request import Request
from protocols.responses import RESPONSES
from protocols.responses.items import for_replay
from protocols.wire import Json, as_text, decode, encode, present, without
from routing.stored.content import MAX_HISTORY_BYTES
from routing.stored.responses import Turn
from telemetry.record import new_id

MAX_ACTIVE, MAX_LANES, MAX_WAITING = 16, 32, 64
LIFETIME_SECONDS = 60 * 60
_LANE_NAME = re.compile(r"[A-Za-z0-9_.-]{1,256}")


@dataclass
class Lane:
    """Its turns run in order. It remembers its latest one, which lets a turn with `store: false` be continued."""

    turns: asyncio.Lock = field(default_factory=asyncio.Lock)
    latest: str | None = None  # a response's ID
    history: list[Json] = field(default_factory=list)  # up to its end, ready to be sent again
    size: int = 0

    def forget(self) -> None:
        self.latest, self.history, self.size = None, [], 0


class ResponsesSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        self._process: Process = self.scope["candor.process"]
        self._headers = headers_of(self.scope)
        self._lanes: dict[str | None, Lane] = {}
        self._active = asyncio.Semaphore(MAX_ACTIVE)
        self._tasks: dict[asyncio.Task[None], int] = {}  # each with the size of its message
        try:
            authenticate(self._process, self._headers)
        except Failure as failure:
            return await self._deny(failure)
        await self.accept()
        self._tasks[asyncio.create_task(self._expire())] = 0

    async def disconnect(self, code: int) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        name, data = None, bytes_data or (text_data or "").encode()
        try:
            if len(data) + sum(self._tasks.values()) > 2 * MAX_BODY_BYTES or len(self._tasks) > MAX_WAITING:
                raise Failure(429, "rate_limit_exceeded", "Too much is waiting on this connection.", retryable=True)
            event = await crowded.decoded(data)
            name = self._lane_name(event)
            if event.get("type") == "response.steer":
                return await self._refuse_steering(event)
            if event.get("type") != "response.create":
                raise invalid("type", "must be response.create")
            if name not in self._lanes and name and len(self._lanes.keys() - {None}) >= MAX_LANES:
                raise Failure(
                    400, "websocket_stream_limit_reached", f"A connection has at most {MAX_LANES} lanes.", "stream_id"
                )
        except Failure as failure:
            return await self._report(failure, name)
        task = asyncio.create_task(self._take_turn(event, name, self._lanes.setdefault(name, Lane())))
        self._tasks[task] = len(data)
        task.add_done_callback(self._tasks.pop)

    def _lane_name(self, event: Json) -> str | None:
        name = event.get("stream_id")
        if name is not None and not (type(name) is str and _LANE_NAME.fullmatch(name)):
            raise Failure(
                400, "invalid_stream_id", "stream_id must be 1 to 256 of A-Z, a-z, 0-9, _, . and -.", "stream_id"
            )
        return name

    async def _take_turn(self, event: Json, name: str | None, lane: Lane) -> None:
        async def body() -> Json:
            if event.get("background"):
                raise invalid("background", "cannot be used on a WebSocket")
            return without(event, "type", "stream_id", "generate") | {"stream": True}

        async with lane.turns, self._active:
            try:
                caller = authenticate(self._process, self._headers)
            except Failure as failure:
                return await self._report(failure, name)
            remembered = {other.latest: other.history for other in self._lanes.values() if other.latest}
            order = ResponsesOrder(caller, RESPONSES, self._headers, unstored=remembered)
            kind = WarmUp if event.get("generate") is False else SocketTurn
            exchange = kind(self._process, order, LaneOutlet(self, name), new_id())
            exchange.finished = lambda turn: lane.forget() if order.stores else self._remember(lane, order, turn)
            await exchange.run(body)
            if exchange.turn is None and lane.latest == event.get("previous_response_id"):
                lane.forget()

    def _remember(self, lane: Lane, order: ResponsesOrder, turn: Turn) -> None:
        """A turn that continues its lane costs only what it adds."""
        added = for_replay(order.input + turn.output)
        size = (lane.size if order.history is lane.history else len(encode(order.history))) + len(encode(added))
        lane.latest, lane.history, lane.size = turn.id, order.history + added, size
        if lane.size > MAX_HISTORY_BYTES or sum(other.size for other in self._lanes.values()) > 2 * MAX_HISTORY_BYTES:
            lane.forget()  # the client then sends its whole history, as after any miss

    async def _expire(self) -> None:
        await asyncio.sleep(LIFETIME_SECONDS)
        message = f"A connection lasts {LIFETIME_SECONDS // 60} minutes. Open a new one."
        await self._report(Failure(400, "websocket_connection_limit_reached", message), None)
        await self.close()

    async def _refuse_steering(self, event: Json) -> None:
        error = {
            "type": "invalid_request_error",
            "code": "steering_not_supported",
            "message": "Candor does not steer responses.",
        }
        steer = {name: event.get(name) for name in ("input", "previous_response_id")}
        await self.send(
            as_text({"type": "response.steer.failed", "sequence_number": 0, "error": error, "steer": steer})
        )

    async def _report(self, failure: Failure, name: str | None) -> None:
        await self.send(error_event(failure.status, openai.write_error(failure, new_id())["error"], name))

    async def _deny(self, failure: Failure) -> None:
        if "websocket.http.response" not in self.scope.get("extensions", {}):
            return await self.close()
        headers = [(b"content-type", b"application/json")]
        await self.base_send({"type": "websocket.http.response.start", "status": failure.status, "headers": headers})
        await self.base_send(
            {"type": "websocket.http.response.body", "body": encode(openai.write_error(failure, new_id()))}
        )


def error_event(status: int, error: Json, lane: str | None) -> str:
    return as_text(present(type="error", status=status, stream_id=lane, error=error))


class SocketTurn(ResponsesTurn):
    # Called with the turn before its terminal event, after which any lane may continue it.
    finished: Callable[[Turn], None]

    async def send(self, answer: Json | Failure | None) -> None:
        if self.turn and not isinstance(answer, Failure):
            self.finished(self.turn)
        await super().send(answer)


class WarmUp(SocketTurn):
    """`generate: false` calls no model. Its ID stands for its input."""

    operation = "warm-up"

    async def respond(self, request: Request) -> Json:
        await self.planned(request)
        await self.tab.open_free()
        return self.answer_with([])


class LaneOutlet(Outlet):
    """Turns an exchange's HTTP answer into the lane's messages."""

    def __init__(self, socket: ResponsesSocket, name: str | None) -> None:
        self._socket, self._name = socket, name
        self._status = 200
        self._headers: dict[str, str] = {}

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        self._status = status
        self._headers = {name: value for name, value in headers.items() if name.startswith(("x-", "retry-"))}

    async def write(self, data: bytes, last: bool = False) -> None:
        if self._status != 200:
            error = decode(data)["error"] | {"headers": self._headers}
            await self._socket.send(error_event(self._status, error, self._name))
            return
        for line in data.split(b"\n"):
            if line.startswith(b"data: "):
                # The first event carries what HTTP would say in headers: the request's ID and its losses.
                added = encode(present(stream_id=self._name, headers=self._headers or None))
                self._headers = {}
                await self._socket.send((line[6:] if added == b"{}" else line[6:-1] + b"," + added[1:]).decode())
