"""A deployment's prices: the operator's, over the provider's list."""

import time
from datetime import UTC, datetime
from decimal import Decimal

import msgspec

from protocols.usage import Usage
from routing.list_prices import listed
from routing.models import Deployment
from routing.prices import FEES, WIDER, Cost, Price, Pricing, cost_of, rates_for


class Band(msgspec.Struct, frozen=True):
    """The rates for inputs of some lengths."""

    above_input_tokens: int
    rates: dict[str, Decimal]
    dearest_input: Decimal
    dearest_output: Decimal


class Tariff:
    """Made off the request path, because looking a model up in the list is slow."""

    def __init__(self, deployment: Deployment) -> None:
        own = self._own = msgspec.convert(deployment.pricing, Pricing)
        provider = deployment.provider
        # A whole price replaces the list's, so that none of its tiers or discounts apply unasked.
        whole = own.input is not None and own.output is not None
        self._listed = None if whole else listed(provider.preset, provider.address, deployment.upstream_model)
        sources = ["operator" if deployment.pricing else "", self._listed and f"genai-prices {self._listed.name}"]
        self._source = " over ".join(filter(None, sources))
        self._minute = 0.0
        self._bands: dict[str, list[Band]] = {}  # by service tier

    def rates(self, input_tokens: int = 0, service_tier: str = "") -> dict[str, Decimal]:
        return self._band(input_tokens, service_tier).rates

    @property
    def known(self) -> bool:
        rates = self.rates()
        return "input" in rates and ("output" in rates or self._listed is not None)  # embeddings list no output

    def cost(self, usage: Usage) -> Cost | None:
        tier = usage.service_tier
        rates = self.rates(usage.input_tokens, tier)
        if "input" not in rates:
            return None
        cost = cost_of(usage, rates, self._source)
        if tier and tier not in self._own.service_tiers and not self._list_price(tier):
            cost.unpriced.append(f"service_tier:{tier}")
        return cost

    def ceiling(self, input_tokens: int, output_tokens: int, service_tier: str = "") -> Decimal:
        """The most that so many tokens can cost."""
        band = self._band(input_tokens, service_tier)
        return (band.dearest_input * input_tokens + band.dearest_output * output_tokens).scaleb(-6)

    def _band(self, input_tokens: int, service_tier: str) -> Band:
        # Listed prices change with the date and the time of day.
        if (minute := time.time() // 60) != self._minute:
            self._minute, self._bands = minute, {}
        if service_tier not in self._bands:
            self._bands[service_tier] = self._bands_of(service_tier)
        *longer, base = self._bands[service_tier]
        for band in longer:
            if input_tokens > band.above_input_tokens:
                return band
        return base

    def _bands_of(self, service_tier: str) -> list[Band]:
        """The longest first. A service tier with no price of its own has the standard one."""
        listed = self._list_price(service_tier) or self._list_price("")
        prices = [price for price in (listed, self._own, self._own.service_tiers.get(service_tier)) if price]
        bands = []
        for edge in sorted({-1, *(tier.above_input_tokens for price in prices for tier in price.tiers)}, reverse=True):
            rates = {name: rate for price in prices for name, rate in rates_for(price, edge + 1).items()}
            outputs = [rate for name, rate in rates.items() if WIDER.get(name, name) == "output"]
            inputs = [rate for name, rate in rates.items() if WIDER.get(name, name) != "output" and name not in FEES]
            bands.append(Band(edge, rates, max(inputs, default=Decimal(0)), max(outputs, default=Decimal(0))))
        return bands

    def _list_price(self, service_tier: str) -> Price | None:
        return self._listed.price(datetime.now(UTC), service_tier) if self._listed else None
