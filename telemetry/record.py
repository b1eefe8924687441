"""A request's record while the request runs. It holds no prompt, output or key."""

import os
import time
from decimal import Decimal
from typing import Literal

from msgspec import Raw, Struct, field

from protocols.losses import Loss
from protocols.usage import Usage
from routing.prices import Cost
from telemetry.traits import Traits

State = Literal["completed", "failed", "disconnected"]
NO_SHAPE = Raw(b"null")


def new_id() -> str:
    """Ordered by time, so that new rows land together in the index."""
    return f"{time.time_ns() // 1_000_000:012x}{os.urandom(10).hex()}"


def first_id_at(timestamp: float) -> str:
    """Sorts before the IDs of that moment, and after all earlier ones."""
    return f"{max(int(timestamp * 1000), 0):012x}"


class Error(Struct):
    code: str
    message: str
    param: str | None = None
    provider_type: str | None = None
    provider_code: str | None = None


class Attempt(Struct):
    """One call to a provider. Times are milliseconds since the request arrived."""

    model: str
    provider: str
    upstream_model: str
    format: str
    deployment_id: int | None
    started_ms: float
    first_token_ms: float | None = None
    ended_ms: float | None = None
    status: int | None = None
    upstream_request_id: str | None = None
    usage: Usage | None = None  # None where the provider generated nothing
    error: Error | None = None
    cost: Cost | None = None  # None where there is no usage, or no price


class Details(Struct):
    """The part of a record that is read only with its request."""

    attempts: list[Attempt] = []
    losses: list[Loss] = []
    error: Error | None = None
    routes: list[tuple[str, str, str]] = []  # each candidate's deployment and format, and why it won or lost
    continuation: Literal["sticky", "replay", "refusal"] | None = None
    finish_reason: str | None = None
    reply: list[list[object]] = []  # the shape of what the client was given
    unknown_events: int = 0
    # Encoded as soon as they are made, since they are most of a record and nothing reads them until it is stored.
    shape_received: Raw = NO_SHAPE
    shape_sent: Raw = NO_SHAPE
    traits: Traits = field(default_factory=Traits)


class Record(Struct):
    id: str
    started: float
    tenant_id: int
    key_id: int | None
    key_prefix: str
    client_format: str
    operation: str
    state: State = "disconnected"
    status: int = 499
    stream: bool = False
    requested_model: str = ""
    model: str = ""
    conversation: str = ""
    duration_ms: float = 0
    details: Details = field(default_factory=Details)
    bodies: bytes = b""  # encrypted, and only where the tenant has switched on capture

    @property
    def cost_usd(self) -> Decimal | None:
        """None where something was used, and none of it has a price."""
        costs = [Decimal(attempt.cost.usd) for attempt in self.details.attempts if attempt.cost]
        return None if not costs and self.unpriced else sum(costs, Decimal(0))

    @property
    def unpriced(self) -> bool:
        return any(attempt.usage and (not attempt.cost or attempt.cost.unpriced) for attempt in self.details.attempts)

    @property
    def plain(self) -> bool:
        """A first turn that was simply answered. No rule could find anything in it, so the review skips it."""
        details, traits = self.details, self.details.traits
        eventful = details.losses or traits.tools or traits.in_session or traits.malformed_answer
        answered = self.state == "completed" and len(details.attempts) == 1 and details.finish_reason in ("stop", None)
        return answered and not eventful and len(traits.history) <= 1
