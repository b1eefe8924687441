"""A deployment's prices: the operator's, over the provider's list."""

import time
from datetime import UTC, datetime
from decimal import Decimal

import msgspec

from protocols.usage import Usage
from routing.list_prices import listed
from routing.models import Deployment
from routing.prices import FEES, WIDER, Cost, Price, Pricing, cost_of, rates_for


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
        self._minute = 0
        self._list_prices: dict[str, Price | None] = {}

    def rates(self, input_tokens: int = 0, service_tier: str = "") -> dict[str, Decimal]:
        """A service tier with no price of its own has the standard one."""
        price = self._list_price(service_tier) or self._list_price("")
        rates = (rates_for(price, input_tokens) if price else {}) | rates_for(self._own, input_tokens)
        own = self._own.service_tiers.get(service_tier)
        return rates | rates_for(own, input_tokens) if own else rates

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
        rates = self.rates(input_tokens, service_tier)
        dearest = {"input": Decimal(0), "output": Decimal(0)}
        for name, rate in rates.items():
            if name not in FEES:
                side = "output" if WIDER.get(name, name) == "output" else "input"
                dearest[side] = max(dearest[side], rate)
        return (dearest["input"] * input_tokens + dearest["output"] * output_tokens).scaleb(-6)

    def _list_price(self, service_tier: str) -> Price | None:
        if self._listed is None:
            return None
        # Listed prices change with the date and the time of day.
        if (minute := int(time.time()) // 60) != self._minute:
            self._minute, self._list_prices = minute, {}
        if service_tier not in self._list_prices:
            self._list_prices[service_tier] = self._listed.price(datetime.now(UTC), service_tier)
        return self._list_prices[service_tier]
