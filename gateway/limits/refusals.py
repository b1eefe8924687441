"""What a client is told of its limits."""

from datetime import timedelta
from math import ceil

from accounts.money import plain
from gateway.limits.limiter import WINDOW_SECONDS, Claim, Ticket
from protocols.failure import Failure
from protocols.formats import Format

IN_FLIGHT_RETRY_SECONDS = 1  # a request may end at any moment
_RATES, _FACTS = ("requests", "tokens"), ("limit", "remaining", "reset")
OPENAI_HEADERS = {kind: [f"x-ratelimit-{fact}-{kind}" for fact in _FACTS] for kind in _RATES}
ANTHROPIC_HEADERS = {kind: [f"anthropic-ratelimit-{kind}-{fact}" for fact in _FACTS] for kind in _RATES}
FULL = {
    "requests": "limit of {} requests a minute is reached",
    "tokens": "limit of {} tokens a minute is reached",
    "concurrent": "limit of {} concurrent requests is reached",
    "budget": "remaining budget is reserved for requests in flight",
}


def refusal(ticket: Ticket, code: str = "rate_limit_exceeded") -> Failure:
    waits: list[tuple[float, Claim]] = []
    for claim, reading in ticket.refusals():
        budget = claim.limits.budget
        if budget and claim.hold.budget and reading.spent >= claim.hold.limit:
            end = budget.end(ticket.at)
            renewal = f" It starts anew on {end:%Y-%m-%d} (UTC)." if end else ""
            message = f"The {budget.scope}'s budget of ${plain(budget.usd)} is used up.{renewal}"
            return Failure(402, "budget_exceeded", message)
        waits.append((IN_FLIGHT_RETRY_SECONDS if claim.leased else reading.wait, claim))
    wait, claim = max(waits, key=lambda pair: pair[0])
    message = f"The {claim.limits.scope}'s {FULL[claim.kind].format(claim.hold.limit)}. Try again in {ceil(wait)}s."
    return Failure(429, code, message, retryable=True, retry_after=wait)


def rate_limit_headers(ticket: Ticket, admitted: bool, format: Format) -> dict[str, str]:
    """Of the key's limit and the tenant's, the one with less left. Gemini has no such headers, and gets OpenAI's."""
    tightest: dict[str, tuple[int, int, int]] = {}
    for claim, reading in zip(ticket.claims, ticket.readings, strict=True):
        if not claim.leased:
            left = max(claim.hold.limit - reading.held - claim.hold.amount * admitted, 0)
            state = left, claim.hold.limit, ceil(reading.wait or WINDOW_SECONDS)
            tightest[claim.kind] = min(tightest.get(claim.kind, state), state)
    headers: dict[str, str] = {}
    for kind, (left, limit, seconds) in tightest.items():
        if format is Format.MESSAGES:
            names, reset = ANTHROPIC_HEADERS[kind], f"{ticket.at + timedelta(seconds=seconds + 1):%FT%TZ}"
        else:
            names, reset = OPENAI_HEADERS[kind], "1m0s" if seconds == 60 else f"{seconds}s"
        headers[names[0]], headers[names[1]], headers[names[2]] = str(limit), str(left), reset
    return headers
