"""One call to a provider, and its reply on the way to the client. The last bytes are left for the exchange to send."""

from accounts.database import DatabaseUnavailable
from gateway.clouds import bedrock
from gateway.steps.attempts import milliseconds_since, new_attempt, redact, worked_on
from gateway.steps.delivery import Delivery
from gateway.steps.order import Order
from gateway.upstream import Response, Upstream
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from protocols.fit.rejections import encoded
from protocols.reply import Envelope, Reply, Sink
from protocols.translation import Return
from protocols.wire import Json
from routing import kept
from routing.catalog import Route


class Relay:
    def __init__(
        self, order: Order, model: str, route: Route, fit: Fitting, delivery: Delivery, arrived: float
    ) -> None:
        self.route, self.fit = route, fit
        self._order, self._delivery, self._arrived = order, delivery, arrived
        self.attempt = new_attempt(model, route, arrived)
        self.reply: Return | None = None
        self.whole: Json | None = None

    @property
    def output_begun(self) -> bool:
        return self._delivery.begun and self.reply is not None and self.reply.tally.begun

    async def run(self, calls: Upstream, envelope: Envelope) -> None:
        try:
            await self._call(calls, envelope)
        except Failure as failure:
            self.attempt.error = redact(failure, self.route, self.fit.request, self.reply.said() if self.reply else ())
            raise
        finally:
            self._note_end()

    async def _call(self, calls: Upstream, envelope: Envelope) -> None:
        order, fit, provider = self._order, self.fit, self.fit.provider
        sink = self._sink(envelope)
        reply = self.reply = Return(fit, order.seals, sink)
        path = provider.path(fit.target.model, "stream" if order.stream else "generate")
        headers = provider.headers(self.route.api_key or "") | fit.headers
        with await calls.send(self.route, path, headers, await order.work(lambda: encoded(fit))) as response:
            fit.body = b""  # a stream may last for minutes
            self.attempt.status, self.attempt.upstream_request_id = response.status, response.request_id
            await response.raise_for_status()
            if order.stream and not response.headers.get("content-type", "").startswith("application/json"):
                await self._relay_stream(response, reply)
            else:
                reply.whole(await response.read_all())
        await self._keep(reply)
        if isinstance(sink, Reply):
            self.whole = order.client.write_whole(sink, envelope)

    def _sink(self, envelope: Envelope) -> Sink:
        delivery = self._delivery
        if not self._order.stream:
            return Reply()
        if not delivery.begun or delivery.writer is None:
            delivery.stream_through(self._order.client.stream_writer(envelope))
        assert delivery.writer
        return delivery.writer

    async def _relay_stream(self, response: Response, reply: Return) -> None:
        delivery, attempt, reader = self._delivery, self.attempt, reply.reader
        assert delivery.writer
        frames, to_keep = delivery.writer.out, reply.handles.to_keep

        def passed_on(piece: bytes) -> bool:
            """False where something must be waited for."""
            reply.feed(piece)
            if reader.finished:
                return False
            if attempt.first_token_ms is None:
                if not (frames and reply.tally.begun):
                    return True
                attempt.first_token_ms = milliseconds_since(self._arrived)
            if to_keep:
                return False
            return delivery.flush_now(frames) if frames else True

        framed = response.headers.get("content-type") == bedrock.EVENT_STREAM
        take = bedrock.as_server_sent_events(passed_on) if framed else passed_on
        while not await response.pour(take):
            if reader.finished:
                if not reply.stopped:
                    response.expect_end()
                return
            await self._keep(reply)
            await delivery.flush()
        reply.end()

    async def _keep(self, reply: Return) -> None:
        to_keep = reply.handles.to_keep
        if to_keep and not self._order.caller.allow_storage:
            self.fit.lose("state", "dropped", "this tenant forbids storage, so nothing is kept for the next turn")
        elif to_keep:
            self._delivery.paused = True
            try:
                await kept.keep(self._order.caller.tenant_id, dict(to_keep))
            except DatabaseUnavailable:
                self.fit.lose("state", "dropped", "the reasoning state could not be stored for the next turn")
            self._delivery.paused = False
        to_keep.clear()

    def _note_end(self) -> None:
        attempt, reply = self.attempt, self.reply
        attempt.ended_ms = milliseconds_since(self._arrived)
        if reply is None:
            return
        if attempt.first_token_ms is None and reply.tally.begun:
            attempt.first_token_ms = attempt.ended_ms
        if reply.tally.begun or reply.reader.usage.input_tokens or worked_on(attempt, self._order.stream):
            attempt.usage = reply.usage
        if reply.reader.lost_blocks:
            self.fit.losses.add("output", "dropped", "the reply held a block that the client's protocol cannot carry")
