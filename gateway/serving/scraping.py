"""/metrics. It needs neither the database nor Redis, so it answers while they are down."""

import asyncio
from hmac import compare_digest

from django.conf import settings
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from gateway.serving.visit import Visit
from protocols.failure import Failure
from telemetry.metrics import exposition


async def metrics(visit: Visit) -> None:
    given = visit.http.headers.get("authorization", "").rpartition(" ")[2]
    if not given or not compare_digest(given.encode(), settings.METRICS_TOKEN.encode()):
        raise Failure(401, "invalid_metrics_token", "Set CANDOR_METRICS_TOKEN, and send it as a bearer token.")
    body = await asyncio.to_thread(exposition)
    await visit.http.begin(200, {"content-type": CONTENT_TYPE_PLAIN_0_0_4, "x-request-id": visit.id})
    await visit.http.write(body, last=True)
