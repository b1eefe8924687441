"""A Responses exchange. Its turn is committed before the client sees the terminal event."""

from msgspec import convert

from accounts.database import query
from gateway.exchange import Exchange
from gateway.responses import compaction
from gateway.responses.order import ResponsesOrder
from gateway.steps.failover import Failover
from gateway.steps.order import Order
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from protocols.losses import Losses
from protocols.parts import Opaque, Text
from protocols.reply import Finish, Reply
from protocols.request import Request
from protocols.responses import RESPONSES
from protocols.responses.items import as_items, identified
from protocols.responses.write_reply import ResponsesWriter, write_whole
from protocols.usage import Usage
from protocols.wire import Json, without
from routing.catalog import Route, ServedModel
from routing.stored import conversations, responses
from routing.stored.responses import Turn
from telemetry.models.records import USAGE


class ResponsesTurn(Exchange):
    order: ResponsesOrder
    turn: Turn | None = None  # once it has finished
    _added: list[Json] | None = None  # what a conversation gains, where that is not the turn's input

    async def serve(self, body: Json) -> Json | None:
        order = self.order
        request = await self.resolved(body)
        if order.stores or order.conversation:
            await self.process.snapshots.confirm_database()  # before the provider is paid
        response = await self.respond(request)
        await self._commit(response)
        return None if order.stream else response

    async def respond(self, request: Request) -> Json:
        trigger = self.order.take_trigger()
        return await (self._compact(trigger) if trigger else self._generate(request))

    async def resolved(self, body: Json) -> Request:
        try:
            return await self.order.read(body)
        except Failure as failure:
            if failure.code in ("previous_response_not_found", "conversation_not_found", "item_not_found"):
                self.record.details.continuation = "refusal"
            raise

    async def _generate(self, request: Request) -> Json:
        order = self.order
        try:
            return await self._answered(request)
        except Failure as failure:
            items = order.history + order.input
            older, kept = compaction.split_for_retry(items)
            if (
                failure.code != "context_length_exceeded"
                or not order.compacts_on_overflow
                or not older
                or (self.relay and self.relay.output_begun)
            ):
                raise
        summary = await self._summarised(older)
        own = [item for item in order.input if not (kept and item is kept[0])]
        self._restart_chain([*filter(compaction.is_instruction, items), summary, *kept], [*own, summary, *kept])
        order.compacted = True
        return await self._answered(await order.reread())

    async def _answered(self, request: Request) -> Json:
        try:
            whole = await self.generate(request)
        finally:
            if self.relay and self.order.history:
                sticky = "previous_response_id" in self.relay.fit.request.body
                self.record.details.continuation = "sticky" if sticky else "replay"
        return whole or self._writer.response

    async def _compact(self, trigger: Json) -> Json:
        order = self.order
        own, items = order.input, order.history + order.input
        route, fit = await self.admit(await self.planned(await order.reread()))
        natively = fit.native and route.capabilities.stored_state
        if natively:
            order.input = [*order.input, trigger]
            response = await self._answered(await order.reread())
        else:
            if order.stream:
                self.delivery.stream_through(ResponsesWriter(self.envelope()))
            self.losses = Losses()
            self.losses.add("input[].compaction_trigger", "emulated", "the model writes a summary, which Candor seals")
            response = self.answer_with([await self._summarised(items)])
        # A provider's own compaction expects the user's messages to stay beside it.
        kept = [item for item in items if compaction.is_instruction(item) or (natively and compaction.is_prompt(item))]
        self._restart_chain(kept, own)
        return response

    async def _summarised(self, items: list[Json]) -> Json:
        reading = Order(self.order.caller, RESPONSES, {}, counting=True)  # which lets a call lack its result
        request = await reading.read({"model": self.order.model, "input": items})
        if unreadable := compaction.unreadable_part(request):
            raise unreadable
        return await compaction.compacted(request, self._ask, self.order.seals, self.record.id)

    async def _ask(self, instructions: str, prompt: str) -> str:
        """A call beside the client's own."""
        aside, process = Order(self.order.caller, RESPONSES, {}), self.process
        body = {"model": self.order.model, "instructions": instructions, "input": prompt, "store": False}
        said: list[str] = []

        async def call(model: ServedModel, route: Route, fit: Fitting) -> None:
            await self.tab.calling(route)
            relay = self.new_relay(aside, model, route, fit)
            await relay.run(process.upstream, self.envelope())
            assert relay.reply and relay.reply.tally.end
            if relay.reply.tally.end.reason != "stop":
                raise Failure(400, "context_length_exceeded", "The model could not finish a summary of the history.")
            said.extend(part.text for part in relay.reply.tally.parts if isinstance(part, Text))

        wishes = aside.wishes(await aside.read(body))
        failover = Failover(aside, wishes, process.snapshots.current.catalog, process.health)
        await aside.work(failover.first)
        await failover.run(call)
        return "".join(said)

    def _restart_chain(self, items: list[Json], added: list[Json]) -> None:
        """The compacted history stands for all earlier turns, so this turn needs none of them."""
        order = self.order
        self._added = identified(added, self.record.id)
        order.history, order.input, order.parent = [], items, None

    def answer_with(self, items: list[Json]) -> Json:
        """A response that Candor makes itself. Its usage is that of the calls which it took."""
        used = [attempt.usage for attempt in self.record.details.attempts if attempt.usage]
        usage = convert({name: sum(getattr(one, name) for one in used) for name in USAGE}, Usage)
        if self.order.stream and self.delivery.writer is None:
            self.delivery.stream_through(ResponsesWriter(self.envelope()))
        sink = self._writer if self.order.stream else Reply()
        sink.start(None)
        for item in items:
            sink.open(Opaque(item))
            sink.close(Opaque(item))
        sink.finish(Finish("stop", usage))
        return write_whole(sink, self.envelope()) if isinstance(sink, Reply) else sink.response

    @property
    def _writer(self) -> ResponsesWriter:
        assert isinstance(self.delivery.writer, ResponsesWriter)
        return self.delivery.writer

    async def _commit(self, response: Json) -> None:
        order, relay = self.order, self.relay
        # With no stored parent, whatever came before is this turn's own.
        turn = self.turn = Turn(
            response["id"], order.input if order.parent else order.history + order.input, response["output"]
        )
        if relay and relay.reply and relay.reply.tally.end:
            turn.issuer = relay.route.issuer
            if relay.fit.native and relay.fit.request.body.get("store"):
                turn.upstream_id = str((relay.reply.tally.end.source or {}).get("id") or "")
        if order.stores or order.conversation:
            self.delivery.paused = True
            await self.store(response, turn)
            self.delivery.paused = False

    async def store(self, response: Json, turn: Turn) -> None:
        order, tenant_id = self.order, self.order.caller.tenant_id
        if order.conversation:
            added = identified(order.input, self.record.id) if self._added is None else self._added
            await query(
                conversations.append, tenant_id, order.conversation, added + identified(turn.output, self.record.id)
            )
        if order.stores:
            await self.save(response, turn, order.parent.id if order.parent else "")

    async def save(self, response: Json, turn: Turn, parent_id: str) -> None:
        await query(responses.save, self.order.caller.tenant_id, response, turn, parent_id)


class Compacting(ResponsesTurn):
    """POST /v1/responses/compact: a trigger at the end of the input, answered as a history to send next time."""

    operation = "compact"

    async def serve(self, body: Json) -> Json | None:
        given = body.get("input")
        if type(given) in (str, list, type(None)):
            body = without(body, "stream", "conversation") | {
                "input": [*as_items(given), {"type": compaction.TRIGGER}],
                "store": False,
            }
        response = await super().serve(body)
        assert response
        output = identified(self.order.input, self.record.id) + response["output"]
        return {name: response[name] for name in ("id", "created_at", "usage")} | {
            "object": "response.compaction",
            "output": output,
        }
