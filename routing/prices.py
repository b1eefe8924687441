"""What usage costs. Every amount is a decimal number of US dollars."""

from decimal import Decimal
from operator import itemgetter
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from msgspec import Struct

from accounts.money import plain
from protocols.usage import Usage

MAX_RATE = 1_000_000
RATE_PLACES = 6
FEES = ("web_search", "file_search", "other_tool")
# A kind of token with no rate of its own costs what the wider kind does.
WIDER = {"cache_read": "input", "cache_write": "input", "cache_write_1h": "cache_write", "input_audio": "input"}
WIDER |= dict.fromkeys(("reasoning", "output_audio", "output_image"), "output")


class Rates(Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """For a million tokens, or a thousand uses of a hosted tool."""

    input: Decimal | None = None
    output: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    reasoning: Decimal | None = None
    input_audio: Decimal | None = None
    output_audio: Decimal | None = None
    output_image: Decimal | None = None
    web_search: Decimal | None = None
    file_search: Decimal | None = None
    other_tool: Decimal | None = None

    def __post_init__(self) -> None:
        for name, rate in self.given().items():
            if not (rate.is_finite() and 0 <= rate <= MAX_RATE and rate == round(rate, RATE_PLACES)):
                raise ValueError(f"{name} must be from 0 to {MAX_RATE}, with at most {RATE_PLACES} decimal places")

    def given(self) -> dict[str, Decimal]:
        return {name: rate for name in Rates.__struct_fields__ if (rate := getattr(self, name)) is not None}


class Tier(Rates, kw_only=True):
    """Reprices the whole of a request whose input is longer than this."""

    above_input_tokens: int


class Price(Rates, kw_only=True):
    tiers: list[Tier] = []


class Pricing(Price, kw_only=True):
    """What the operator sets on a deployment."""

    service_tiers: dict[str, Price] = {}


def valid_pricing(value: Any) -> None:
    try:
        msgspec.convert(value, Pricing)
    except msgspec.ValidationError as error:
        raise ValidationError(f"{error}.") from None


class Cost(Struct, frozen=True):
    usd: str  # a decimal, as text so that JSON keeps it exact
    source: str
    rates: dict[str, Decimal]  # those that were used
    unpriced: list[str]  # what was used, and has no rate


def rates_for(price: Price, input_tokens: int) -> dict[str, Decimal]:
    rates = price.given()
    for tier in sorted(price.tiers, key=lambda tier: tier.above_input_tokens):
        if input_tokens > tier.above_input_tokens:
            rates |= tier.given()
    return rates


def billed_counts(usage: Usage) -> dict[str, int]:
    """In millionths of each rate's unit. Each token is counted once, under its narrowest kind."""
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    long_lived = min(usage.cache_write_1h_tokens, written)
    reasoning = min(usage.reasoning_tokens, usage.output_tokens)
    return {
        "input": max(usage.input_tokens - read - written - usage.input_audio_tokens, 0),
        "input_audio": usage.input_audio_tokens,
        "cache_read": read,
        "cache_write": written - long_lived,
        "cache_write_1h": long_lived,
        "output": max(usage.output_tokens - reasoning - usage.output_audio_tokens - usage.output_image_tokens, 0),
        "output_audio": usage.output_audio_tokens,
        "output_image": usage.output_image_tokens,
        "reasoning": reasoning,
        "web_search": usage.web_searches * 1000,
        "file_search": usage.file_searches * 1000,
        "other_tool": usage.other_tool_calls * 1000,
    }


def cost_of(usage: Usage, rates: dict[str, Decimal], source: str) -> Cost:
    total, used, unpriced = Decimal(0), {}, []
    for kind, count in filter(itemgetter(1), billed_counts(usage).items()):
        name = kind
        while name not in rates and name in WIDER:
            name = WIDER[name]
        if name in rates:
            used[kind] = rates[name]
            total += rates[name] * count
        else:
            unpriced.append(kind)
    return Cost(plain(total.scaleb(-6)), source, used, unpriced)
