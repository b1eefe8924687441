"""`background: true`: the request is checked and queued, then runs as an ordinary exchange that nobody waits for."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from msgspec.structs import replace

from accounts.database import DatabaseUnavailable, query
from gateway.exchange import given
from gateway.process import Process
from gateway.responses.order import ResponsesOrder, storage_forbidden
from gateway.responses.turn import ResponsesTurn
from gateway.steps.delivery import Outlet
from gateway.steps.order import SESSION_HEADERS
from protocols.failure import Failure, invalid
from protocols.reply import Envelope
from protocols.responses import RESPONSES
from protocols.responses.write_reply import response_error, unfinished_response
from protocols.wire import Json
from routing.stored import jobs
from routing.stored.responses import Turn
from telemetry.record import new_id

REPORT_SECONDS = 0.5
WAIT_FOR_A_WORKER = timedelta(minutes=30)
KEPT_HEADERS = {"x-candor-loss-policy", *SESSION_HEADERS, *RESPONSES.passed_headers}


class Creation(ResponsesTurn):
    """POST /v1/responses. Only its body tells whether it is a turn, or submits one as a job."""

    response_id = ""  # of the job

    async def serve(self, body: Json) -> Json | None:
        return await (self._submit(body) if body.get("background") is True else super().serve(body))

    async def _submit(self, body: Json) -> Json:
        """The job leaves a record of its own, under the response's ID."""
        order, self.record.operation = self.order, "submit"
        request = await self.resolved(body)
        if not order.caller.allow_storage:
            raise storage_forbidden("background")
        if not order.stores:
            raise invalid("store", "cannot be false for a background response")
        _, fit = await self.admit(await self.planned(await order.reread() if order.take_trigger() else request))
        self.losses = fit.losses
        await self.tab.close(lambda record: None)  # at once, or the job could find its own submission in its way
        queued = unfinished_response(Envelope(new_id(), order.model, int(self.record.started), order.echo()), "queued")
        headers = {name: value for name, value in order.headers.items() if name in KEPT_HEADERS}
        job = {"key_id": order.caller.key_id, "headers": headers, "body": body}
        on_celery = bool(settings.REDIS_URL) and not order.stream
        turn, parent_id = Turn(queued["id"], order.input, []), order.parent.id if order.parent else ""
        patience = WAIT_FOR_A_WORKER if on_celery else jobs.SILENCE
        await query(jobs.enqueue, order.caller.tenant_id, queued, turn, parent_id, job, patience)
        self.response_id = turn.id
        if on_celery:
            await _hand_to_celery(turn.id)
        elif not order.stream:
            self.process.spawn(run(self.process, turn.id, Outlet()))
        return queued

    async def send(self, answer: Json | Failure | None) -> None:
        if not (self.order.stream and self.response_id):
            return await super().send(answer)
        # A stream runs here, where its client is. It goes on if the client leaves.
        await asyncio.shield(self.process.spawn(run(self.process, self.response_id, self.delivery.outlet)))


async def _hand_to_celery(id: str) -> None:
    from kombu.exceptions import OperationalError

    from gateway.celery import run_response

    try:
        await asyncio.to_thread(run_response.apply_async, [id], retry=False)
    except OperationalError:
        failure = Failure(
            503, "queue_unavailable", "The queue for background responses is unavailable.", retryable=True
        )
        await query(jobs.fail, id, response_error(failure, id))
        raise failure from None


class Job(ResponsesTurn):
    finishing = False

    async def save(self, response: Json, turn: Turn, parent_id: str) -> None:
        self.finishing = True
        if not await query(jobs.complete, self.order.caller.tenant_id, response, turn, parent_id):
            raise asyncio.CancelledError

    async def send(self, answer: Json | Failure | None) -> None:
        if isinstance(answer, Failure):
            self.finishing = True
            with suppress(DatabaseUnavailable):  # then it ends as a job that has died
                await query(jobs.fail, f"resp_{self.record.id}", response_error(answer, self.record.id))
        await super().send(answer)


async def run(process: Process, id: str, outlet: Outlet) -> None:
    job = await query(jobs.claim, id)
    if job is None:
        return None
    caller = process.snapshots.current.caller_of_key(job["key_id"])
    if caller is None:
        refusal = Failure(401, "invalid_api_key", "The API key stopped working before the response began.")
        return await query(jobs.fail, id, response_error(refusal, id))

    # It counted as a request when it was submitted.
    caller = replace(caller, limits=tuple(replace(limits, requests_per_minute=None) for limits in caller.limits))
    exchange = Job(process, ResponsesOrder(caller, RESPONSES, job["headers"]), outlet, id.removeprefix("resp_"))
    running = asyncio.create_task(exchange.run(given(job["body"])))
    try:
        while not (await asyncio.wait([running], timeout=REPORT_SECONDS))[0]:
            with suppress(DatabaseUnavailable):
                if not await query(jobs.report_alive, id) and not exchange.finishing:
                    break
    finally:
        running.cancel()
        await asyncio.wait([running])
    if running.cancelled():
        await exchange.delivery.send_failure(Failure(409, "response_cancelled", "The response was cancelled."))


async def run_alone(id: str) -> None:
    """On a Celery worker."""
    process = Process()
    await process.start()
    try:
        await run(process, id, Outlet())
    finally:
        await process.stop()
