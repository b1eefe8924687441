"""One route in a gateway of its own, so that the probe's requests take the same way as a client's."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

from msgspec import structs

from accounts.callers import Caller
from gateway.exchange import Exchange, given
from gateway.limits.limiter import Limiter
from gateway.limits.tab import Size
from gateway.probe.results import RequestSummary
from gateway.process import Process
from gateway.snapshot import Snapshot, Snapshots
from gateway.steps.delivery import Outlet
from gateway.steps.order import Order
from gateway.steps.retries import MIN_ATTEMPTS
from gateway.upstream import Response, Upstream
from protocols import translation
from protocols.formats import Format
from protocols.losses import Policy
from protocols.messages import MESSAGES
from protocols.parts import Call, Reasoning, ReplyPart, text_of
from protocols.usage import Usage
from protocols.wire import Json, decode, encode
from routing.capabilities import capabilities_of
from routing.catalog import Catalog, Route, ServedModel
from routing.health import Health
from routing.models import Deployment, Model
from telemetry.record import Error, Record, new_id
from telemetry.spool import Spool

NAME = "probe"
# Tried whatever is believed of them. Otherwise Candor would emulate them, and the probe would test Candor.
UNDER_TEST = dict.fromkeys(("tools", "strict_tools", "output_schema"), True)
CONVERSATION_FIELDS = ("messages", "input", "contents")


class OverCap(Exception):
    pass


@dataclass(slots=True)
class Purse:
    cap: Decimal
    spent: Decimal = Decimal(0)


@dataclass(slots=True)
class Turn:
    """One request, and what came of it."""

    record: Record
    parts: list[ReplyPart]
    message: Json  # an unstreamed answer, as it goes back in the next request
    hid_cut: bool  # Candor repairs this, and the probe must still report it

    @property
    def error(self) -> Error | None:
        return self.record.details.error

    @property
    def status(self) -> int | None:
        return next((attempt.status for attempt in reversed(self.record.details.attempts)), None)

    @property
    def rejected(self) -> bool:
        return self.error is not None and self.error.code == "provider_rejected_request"

    @property
    def cut(self) -> bool:
        return self.record.details.finish_reason == "length"

    @property
    def text(self) -> str:
        return text_of([*self.parts])

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call and not part.cut]

    @property
    def reasoning(self) -> list[Reasoning]:
        return [part for part in self.parts if type(part) is Reasoning]

    @property
    def usage(self) -> Usage:
        return next(
            (each.usage for each in reversed(self.record.details.attempts) if each.usage), Usage(estimated=True)
        )

    def lost(self, feature: str) -> bool:
        return any(loss.field == MESSAGES.spelling[feature] for loss in self.record.details.losses)

    def summary(self) -> RequestSummary:
        record, details = self.record, self.record.details
        id = details.attempts[-1].upstream_request_id if details.attempts else None
        losses = [f"{loss.field}={loss.effect}" for loss in details.losses]
        error = self.error.code if self.error else None
        return RequestSummary(id, self.status, record.state, details.finish_reason, error, record.duration_ms, losses)


class Bench(Process):
    """Requests are written in Messages, which carries reasoning state itself, so nothing is stored."""

    upstream: "Spoiler"

    def __init__(self, route: Route, purse: Purse) -> None:
        self.route, self.turns = _under_test(route), list[Turn]()
        self._purse = purse
        self._caller = Caller(0, NAME, route.provider.dedicated_to_id or 0, loss_policy=Policy.LENIENT)
        self.snapshots = Fixed(Catalog([ServedModel(Model(name=NAME), NAME, (Format.MESSAGES,), (self.route,))]))
        self.spool, self.upstream, self.health, self.limiter = NoSpool(), Spoiler(), Health(), Limiter()

    async def run(self, body: Json, spoiled: bool = False) -> Turn:
        body = {"model": NAME, **body}
        # A failing call is repeated, and each may be billed.
        dearest = MIN_ATTEMPTS * Size.of(translation.read(MESSAGES, body), encode(body)).ceiling(self.route)
        if self._purse.spent + dearest > self._purse.cap:
            raise OverCap
        self.upstream.spoiling, outlet = spoiled, Collector()
        exchange = Exchange(self, Order(self._caller, MESSAGES, {}), outlet, new_id())
        await exchange.run(given(body))
        record = exchange.record
        self._purse.spent += record.cost_usd or 0
        content = decode(outlet.data)["content"] if record.state == "completed" and not record.stream else []
        reply = exchange.relay.reply if exchange.relay else None
        parts, hid_cut = (reply.tally.parts, reply.reader.hid_cut) if reply else ([], False)
        self.turns.append(Turn(record, parts, {"role": "assistant", "content": content}, hid_cut))
        return self.turns[-1]


def _under_test(route: Route) -> Route:
    preset = capabilities_of(
        Deployment(provider=route.provider, upstream_model=route.deployment.upstream_model), route.format
    )
    afresh = {"forced_choice": preset.forced_choice, "late_instructions": preset.late_instructions is not False}
    return replace(route, capabilities=structs.replace(route.capabilities, **UNDER_TEST, **afresh), limits=())


class Fixed(Snapshots):
    def __init__(self, catalog: Catalog) -> None:
        self._snapshot = Snapshot(None, {}, catalog)

    @property
    def current(self) -> Snapshot:
        return self._snapshot


class NoSpool(Spool):
    """A probe belongs to no tenant, so its records go into its report alone."""

    def __init__(self) -> None:
        pass

    def begin(self, record: Record) -> None:
        pass

    def finish(self, record: Record) -> None:
        pass


class Spoiler(Upstream):
    """Candor refuses a malformed request itself, so one that the provider must refuse is spoiled on its way out."""

    spoiling = False

    async def send(
        self, route: Route, path: str, headers: Mapping[str, str], body: bytes, method: str = "POST"
    ) -> Response:
        if self.spoiling:
            body = encode({name: 0 if name in CONVERSATION_FIELDS else value for name, value in decode(body).items()})
        return await super().send(route, path, headers, body, method)


class Collector(Outlet):
    data = b""

    async def write(self, data: bytes, last: bool = False) -> None:
        self.data += data
