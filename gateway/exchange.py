"""A request's way through the gateway, whatever it came by."""

import logging
import time
from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from gateway import logs
from gateway.limits.tab import Size, Tab
from gateway.process import Process
from gateway.steps.attempts import milliseconds_since
from gateway.steps.delivery import Delivery, Outlet
from gateway.steps.failover import Failover
from gateway.steps.notes import encoded_shape, note_end, note_request
from gateway.steps.order import Order
from gateway.steps.relay import Relay
from gateway.steps.retries import Committed
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from protocols.fit.rejections import encoded
from protocols.losses import Losses
from protocols.reply import Envelope
from protocols.request import Request
from protocols.shape import MAX_PARTS, shape_of_part
from protocols.wire import Json
from routing.catalog import MAX_NAME_LENGTH, Route, ServedModel
from telemetry import metrics
from telemetry.record import Error, Record

log = logging.getLogger(__name__)

Body = Callable[[], Awaitable[Json]]


def given(outcome: Json | Failure) -> Body:
    """For a body that has been read already, or a refusal that needs none."""

    async def body() -> Json:
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    return body


class Exchange:
    operation = "generate"

    def __init__(self, process: Process, order: Order, outlet: Outlet, request_id: str) -> None:
        self.process, self.order = process, order
        self.delivery = Delivery(outlet, order.client, request_id)
        caller, format = order.caller, order.client.format
        self.record = Record(
            request_id, time.time(), caller.tenant_id, caller.key_id, caller.key_prefix, format, self.operation
        )
        self.tab = Tab(process.limiter, caller, self.record, self.delivery)
        self.losses = Losses()
        self.arrived = time.monotonic()
        self._admitted = False
        self._failover: Failover | None = None
        self.relay: Relay | None = None

    async def run(self, body: Body) -> None:
        """The record is safe before the last byte leaves. Cancelling this cancels the provider's call."""
        answer: Json | Failure | None = None
        logs.request_id.set(self.record.id)
        self.process.spool.begin(self.record)
        try:
            answer = await self.serve(await body())
            self.record.state, self.record.status = "completed", 200
        except Failure as failure:
            answer = self._failed(failure)
        except Exception:
            log.exception("Request %s failed unexpectedly.", self.record.id)
            answer = self._failed(Failure(500, "internal_error", "Candor failed. Its log has this request's ID."))
        finally:
            self.delivery.stop_keeping_alive()
            await self.settle()
        await self.send(answer)

    async def serve(self, body: Json) -> Json | None:
        """Returns a whole reply. A stream's frames are in the delivery."""
        return await self.generate(await self.order.read(body))

    async def generate(self, request: Request) -> Json | None:
        failover = await self.planned(request)
        await self.admit(failover)
        await failover.run(self._call)
        return self.relay.whole if self.relay else None

    async def admit(self, failover: Failover) -> tuple[Route, Fitting]:
        """Once, however many calls the request comes to need."""
        route, fit = await self.order.work(failover.first)
        if not self._admitted:
            self._admitted = True
            size = await self.order.work(lambda: Size.of(fit.request, encoded(fit)))
            await self.tab.open(size, failover.model, failover.fallbacks())
        return route, fit

    def planned(self, request: Request) -> Awaitable[Failover]:
        return self.order.work(lambda: self.plan(request))

    def plan(self, request: Request) -> Failover:
        record, wishes = self.record, self.order.wishes(request)
        record.requested_model, record.stream = self.order.model[:MAX_NAME_LENGTH], self.order.stream
        record.conversation, record.details.shape_received = wishes.conversation, encoded_shape(request)
        note_request(record, self.order, request)
        self._failover = Failover(self.order, wishes, self.process.snapshots.current.catalog, self.process.health)
        record.model = self._failover.model.name
        return self._failover

    async def _call(self, model: ServedModel, route: Route, fit: Fitting) -> None:
        await self.tab.calling(route)
        record, delivery = self.record, self.delivery
        if delivery.begun and not (model.name == record.model and {*fit.losses} <= {*self.losses}):
            message = "The provider failed after a long silence."  # and the headers would be untrue of this call
            raise Committed(Failure(503, "all_channels_failed", message, retryable=True))
        record.model, self.losses = model.name, fit.losses
        if self.order.stream:  # its headers may leave at any moment
            self._declare()
        relay = self.relay = self.new_relay(self.order, model, route, fit)
        try:
            await relay.run(self.process.upstream, self.envelope())
        except Failure as failure:
            raise Committed(failure) if relay.output_begun else failure from None

    def new_relay(self, order: Order, model: ServedModel, route: Route, fit: Fitting) -> Relay:
        """One more attempt in this record, which is billed with it."""
        relay = Relay(order, model.name, route, fit, self.delivery, self.arrived)
        self.record.details.attempts.append(relay.attempt)
        return relay

    def envelope(self) -> Envelope:
        return Envelope(self.record.id, self.order.model, int(self.record.started), self.order.echo())

    def _declare(self) -> None:
        for name, value in ("x-candor-model", self.record.model), ("x-candor-losses", self.losses.header()):
            if value:
                self.delivery.headers[name] = value
            else:
                self.delivery.headers.pop(name, None)

    def _failed(self, failure: Failure) -> Failure:
        record, attempts = self.record, self.record.details.attempts
        record.state, record.status = "failed", 200 if self.delivery.begun else failure.status
        # Once a provider has spoken, only its cleaned message is fit for the record.
        said = [attempt.error for attempt in attempts if attempt.error]
        error = next((error for error in reversed(said) if error.code == failure.code), said[-1] if said else None)
        record.details.error = (
            replace(error, code=failure.code) if error else Error(failure.code, failure.message, failure.param)
        )
        return failure

    async def settle(self) -> None:
        record = self.record
        record.duration_ms = milliseconds_since(self.arrived)
        try:
            self._describe()
        except Exception:  # the cost must still be recorded, and the limits released
            log.exception("The record of request %s lacks some details.", record.id)
        try:
            # First. Spend is raised to what the database has, so a cost that got there sooner would count twice.
            await self.tab.close(self.process.spool.begin)
        finally:
            self.process.spool.finish(record)
            metrics.observe(record)

    def _describe(self) -> None:
        record, details, relay = self.record, self.record.details, self.relay
        details.losses = list(self.losses)
        if self._failover:
            details.routes = [reason for plan in self._failover.plans for reason in plan.reasons()]
        if relay and relay.reply:
            tally = relay.reply.tally
            details.shape_sent = encoded_shape(relay.fit.request)
            details.reply = [shape_of_part(part) for part in tally.parts[:MAX_PARTS]]
            details.finish_reason = tally.end.reason if tally.end else None
            details.unknown_events = relay.reply.reader.unknown_events
        note_end(record, self.order, relay)

    async def send(self, answer: Json | Failure | None) -> None:
        delivery = self.delivery
        self._declare()
        if isinstance(answer, Failure):
            await delivery.send_failure(answer)
        elif answer is None:
            await delivery.flush(last=True)
        else:
            await delivery.send_whole(answer)
