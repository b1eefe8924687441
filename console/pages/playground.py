"""Sends a request as one of the user's keys, through the same exchange as any other."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.views.decorators.http import require_POST

from accounts.access import scoped
from accounts.callers import caller_of
from accounts.models import ApiKey
from console.fields import FORMAT_NAMES
from console.pages.keys import models_of
from console.site import page, process_of
from gateway.exchange import Exchange
from gateway.process import Process
from gateway.responses.order import ResponsesOrder
from gateway.responses.turn import ResponsesTurn
from gateway.steps.delivery import Outlet
from gateway.steps.order import Order
from protocols.formats import Format
from protocols.registry import PROTOCOLS
from protocols.wire import Json, decode_body, encode
from telemetry.record import new_id


class Trial(forms.Form):
    key = forms.IntegerField()
    format = forms.TypedChoiceField(choices=FORMAT_NAMES, coerce=Format)
    model = forms.CharField(required=False)
    stream = forms.BooleanField(required=False)
    body = forms.CharField(required=False)


def show(request: HttpRequest) -> HttpResponse:
    keys = [key for key in _keys(request) if key.status == "active"]
    key = next((key for key in keys if str(key.pk) == request.GET.get("key")), keys[0] if keys else None)
    models = models_of(request, key) if key else []
    return page(request, "playground", "Playground", keys=keys, key=key, models=models, formats=FORMAT_NAMES)


@require_POST
def send(request: HttpRequest) -> HttpResponseBase:
    """Answers with one line of JSON for the status and headers, and then the bytes that a client would get."""
    form = Trial(request.POST)
    if not form.is_valid():
        return JsonResponse({"problem": f"Check these fields: {', '.join(form.errors)}."}, status=400)
    trial = form.cleaned_data
    key = _keys(request).filter(pk=trial["key"]).first()
    if key is None or key.status != "active":
        return JsonResponse({"problem": "You have no such key in service."}, status=404)
    order = (ResponsesOrder if trial["format"] is Format.RESPONSES else Order)(
        caller_of(key), PROTOCOLS[trial["format"]], {}
    )
    if trial["format"] is Format.GEMINI:
        order.model, order.stream = trial["model"], trial["stream"]
    answer = _answer(process_of(request), order, trial["body"].encode())
    return StreamingHttpResponse(answer, content_type="application/octet-stream", headers={"x-accel-buffering": "no"})


def _keys(request: HttpRequest) -> QuerySet[ApiKey]:
    """A trial spends the key's money, so it takes the right to change the key."""
    return scoped(ApiKey.objects.filter(tenant__disabled=False).select_related("tenant"), request.user, change=True)


class _Pipe(Outlet):
    def __init__(self) -> None:
        self.pieces: asyncio.Queue[bytes | None] = asyncio.Queue()

    async def begin(self, status: int, headers: Mapping[str, str]) -> None:
        await self.write(encode({"status": status, "headers": dict(headers)}) + b"\n")

    async def write(self, data: bytes, last: bool = False) -> None:
        self.pieces.put_nowait(data)


async def _answer(process: Process, order: Order, data: bytes) -> AsyncIterator[bytes]:
    """Django reads this on the server's own event loop, and cancels it when the browser leaves."""

    async def body() -> Json:
        return decode_body(data)

    pipe = _Pipe()
    kind = ResponsesTurn if isinstance(order, ResponsesOrder) else Exchange
    exchange = asyncio.create_task(kind(process, order, pipe, new_id()).run(body))
    exchange.add_done_callback(lambda _: pipe.pieces.put_nowait(None))
    try:
        while (piece := await pipe.pieces.get()) is not None:
            yield piece
    finally:
        exchange.cancel()
