"""What usage costs. Every amount is a decimal number of US dollars."""

from decimal import Decimal
from typing import Any

import msgspec
from django.core.exceptions import ValidationError
from msgspec import Struct

MAX_RATE = 1_000_000
RATE_PLACES = 6


class Rates(Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """For a million tokens, or a thousand searches."""

    input: Decimal | None = None
    output: Decimal | None = None
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None
    reasoning: Decimal | None = None
    web_search: Decimal | None = None
    file_search: Decimal | None = None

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
