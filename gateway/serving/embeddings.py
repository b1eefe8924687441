"""Embeddings pass through as they are. Vectors of two models cannot be mixed, so there is never a fallback."""

import random
from functools import partial

from msgspec import Raw, json

from gateway.exchange import Exchange
from gateway.limits.tab import Size
from gateway.serving.visit import Visit
from gateway.steps.attempts import milliseconds_since, new_attempt, redact, worked_on
from gateway.steps.order import Order
from gateway.steps.retries import MAX_ATTEMPTS, Retries
from protocols import estimate, openai
from protocols.failure import Failure, bad_reply, invalid
from protocols.formats import Format
from protocols.parts import Text
from protocols.provider_errors import read_error
from protocols.request import Request
from protocols.translation import MALFORMED
from protocols.usage import Usage
from protocols.wire import Json, decode, encode
from routing.catalog import MAX_NAME_LENGTH, Route, ServedModel
from telemetry.record import Attempt

FIELDS = ("model", "input", "encoding_format", "dimensions", "user")
_shallow = json.Decoder(dict[str, Raw])  # the vectors are never parsed


async def embed(visit: Visit) -> None:
    order = Order(visit.caller(), visit.client, visit.http.headers)
    await Embedding(visit.process, order, visit.http, visit.id).run(visit.http.json)


class Embedding(Exchange):
    operation = "embed"
    _reply: Json

    async def serve(self, body: Json) -> Json:
        if type(name := body.get("model")) is not str:
            raise invalid("model", "must be the name of a model")
        self.record.requested_model = name[:MAX_NAME_LENGTH]
        request, tokens = _read(body)
        model = self.process.snapshots.current.catalog.find(name, self.order.caller)
        self.record.model = model.name
        routes = self._routes(model, body)
        await self.tab.open(Size(tokens), model)
        retries, call = Retries(self.process.health), partial(self._embed, request, tokens)
        for route in routes[:MAX_ATTEMPTS]:
            if await retries.answered(route, call(route)):
                break
        else:
            if not await retries.answered_again(call):
                raise retries.verdict()
        return self._reply | {"model": name}

    def _routes(self, model: ServedModel, body: Json) -> list[Route]:
        """One for each deployment: the healthy first, then by priority and weight."""
        model.refuse_if_retired()
        routes = {route.deployment.id: route for route in model.routes_for(self.order.caller) if _path(route)}
        if not routes:
            raise Failure(400, "unsupported_feature", f"No provider of {model.name!r} gives embeddings.", "model")
        # An unknown field might choose another model, and without it the vectors might be wrong.
        unknown = sorted(body.keys() - FIELDS)
        allowing = [route for route in routes.values() if set(unknown) <= set(route.provider.allowed_fields)]
        if not allowing:
            message = f"The operator has not allowed the field {unknown[0][:80]!r} on this model's provider."
            raise Failure(400, "unsupported_feature", message, unknown[0][:80])
        cooling = self.process.health.cooling
        return sorted(
            allowing,
            key=lambda r: (cooling(r.deployment.id), r.deployment.priority, random.expovariate(r.deployment.weight)),
        )

    async def _embed(self, request: Request, estimated: int, route: Route) -> None:
        await self.tab.calling(route)
        attempt = new_attempt(self.record.model, route, self.arrived)
        self.record.details.attempts.append(attempt)
        body = request.body | {"model": route.deployment.upstream_model}
        try:
            self._reply = await self._call_provider(route, body, attempt)
        except Failure as failure:
            attempt.error = redact(failure, route, request)
            raise
        finally:
            attempt.ended_ms = milliseconds_since(self.arrived)
            if attempt.usage is None and worked_on(attempt):
                attempt.usage = Usage(estimated, estimated=True)

    async def _call_provider(self, route: Route, body: Json, attempt: Attempt) -> Json:
        send, headers = self.process.upstream.send, openai.headers(route.api_key or "")
        try:
            with await send(route, _path(route), headers, encode(body)) as response:
                attempt.status, attempt.upstream_request_id = response.status, response.request_id
                await response.raise_for_status()
                reply = _shallow.decode(await response.read_all())
            if "data" not in reply and "error" in reply:
                raise read_error({"error": decode(bytes(reply["error"]))})
            if bytes(memoryview(reply["data"])[:1]) != b"[":
                raise TypeError
            counts = decode(bytes(reply.get("usage", b"null"))) or {}
            tokens = counts.get("prompt_tokens") or counts.get("total_tokens")
        except MALFORMED:
            raise bad_reply("The provider's reply holds no embeddings.") from None
        if type(tokens) is int and 0 < tokens < 2**31:
            attempt.usage = Usage(tokens)
        return reply


def _read(body: Json) -> tuple[Request, int]:
    """The input's text, which a record must not quote, and an estimate of its tokens."""
    given = body.get("input")
    items = given if type(given) is list else [given]
    if not given or type(given) is int or not all(type(item) in (str, int, list) for item in items):
        raise invalid("input", "must be text, or a list of texts or of tokens")
    request = Request(body, system=[Text(item) for item in items if type(item) is str])
    counted = sum([len(item) if type(item) is list else 1 for item in items if type(item) is not str])
    return request, estimate.input_tokens(request) + counted


def _path(route: Route) -> str:
    """Empty where the route has no embeddings."""
    known = route.provider.defaults.embeddings
    if isinstance(known, str):
        return known
    return "/embeddings" if known and route.format in (Format.CHAT, Format.RESPONSES) else ""
