"""Runs the probe from a deployment's page, and reports its progress as lines of JSON."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from decimal import Decimal

from django import forms
from django.http import HttpRequest, JsonResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST

from accounts.audit import acting
from accounts.database import query
from gateway import probe
from protocols.wire import Json
from routing.models import Deployment


class Options(forms.Form):
    cap_usd = forms.DecimalField(label="Spending cap (USD)", min_value=0, max_value=1000, initial=probe.USUAL_CAP_USD)
    keep = forms.BooleanField(required=False)


class _Abandoned(Exception):
    """Nobody waits for the report, so no more is spent on it."""


@require_POST
def run(request: HttpRequest, id: int) -> HttpResponseBase:
    deployment, form = get_object_or_404(Deployment.objects.select_related("provider"), pk=id), Options(request.POST)
    if not form.is_valid():
        return JsonResponse({"problem": "The spending cap must be from 0 to 1000 dollars."}, status=400)
    lines = _lines(deployment, request.user.get_username(), **form.cleaned_data)
    return StreamingHttpResponse(lines, content_type="application/x-ndjson", headers={"x-accel-buffering": "no"})


async def _lines(deployment: Deployment, actor: str, cap_usd: Decimal, keep: bool) -> AsyncIterator[bytes]:
    steps: asyncio.Queue[Json | None] = asyncio.Queue()
    loop, watched = asyncio.get_running_loop(), True

    def progress(done: int, total: int, label: str) -> None:
        if not watched:
            raise _Abandoned
        loop.call_soon_threadsafe(steps.put_nowait, {"done": done, "total": total, "label": label})

    def work() -> probe.Report | None:
        with suppress(_Abandoned):
            return probe.probe(deployment, cap_usd, progress)
        return None

    def save(report: probe.Report) -> None:
        with acting("admin", lambda: actor):
            probe.save(deployment, report)

    running = loop.run_in_executor(None, work)
    running.add_done_callback(lambda _: steps.put_nowait(None))
    try:
        while step := await steps.get():
            yield _line(step)
    finally:
        watched = False
    if (report := running.result()) and keep:
        await query(save, report)
    yield _line({"report": render_to_string("console/probe_report.html", {"report": report, "saved": keep})})


def _line(step: Json) -> bytes:
    return f"{json.dumps(step)}\n".encode()
