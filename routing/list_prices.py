"""The providers' published prices, from the data that genai-prices bundles. Nothing is fetched."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from routing.prices import RATE_PLACES, Price, Tier

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

NAMES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "reasoning": "output_reasoning_mtok",
    "input_audio": "input_audio_mtok",
    "output_audio": "output_audio_mtok",
    "output_image": "output_image_mtok",
    "web_search": "web_searches_kcount",
    "file_search": "storage_searches_kcount",
}
# Whoever serves one of these resells it. A model with open weights costs whatever its host asks.
_CLOSED_WEIGHTS = re.compile(r"gpt-\d|o\d|text-embedding-|claude-|gemini-")


class Listed(NamedTuple):
    name: str
    model: "ModelInfo"
    borrowed: bool = False  # from its maker's list, whose service tiers do not hold at a reseller

    def price(self, at: datetime, service_tier: str) -> Price | None:
        """None where the list does not know the service tier."""
        context = {"service_tier": service_tier, "speed": service_tier}
        variants = () if self.borrowed else self.model.price_variants or ()
        if service_tier and not any(variant.when.items() <= context.items() for variant in variants):
            return None
        return _price(self.model.get_prices(at, context if service_tier else None))


@lru_cache(maxsize=10_000)
def listed(preset: str, address: str, model: str) -> Listed | None:
    """The provider is known by its address, else by its preset."""
    clues: list[tuple[str | None, str | None, str | None]] = [(None, None, address)]
    if preset:
        clues.append((None, preset, None))
    if _CLOSED_WEIGHTS.match(model):
        clues.append((model, None, None))
    from genai_prices.data_snapshot import get_snapshot  # 25 MB, which a gateway with its own prices never needs

    data = get_snapshot()
    for clue in clues:
        with suppress(LookupError):
            provider = data.find_provider(*clue)
            found = provider.find_model(model, all_providers=data.providers)
            borrowed = not any(found is own for own in provider.models)
            return Listed(f"{provider.id}/{found.id}", found, borrowed) if found else None
    return None


def _price(prices: "ModelPrice") -> Price:
    rates: dict[int, dict[str, Decimal]] = {0: {}}  # by the length of input above which they hold
    for name, theirs in NAMES.items():
        if (rate := getattr(prices, theirs)) is not None:
            tiers = [(tier.start, tier.price) for tier in getattr(rate, "tiers", ())]
            for above, usd in [(0, getattr(rate, "base", rate)), *tiers]:
                rates.setdefault(above, {})[name] = Decimal(f"{round(usd, RATE_PLACES).normalize():f}")
    return Price(**rates.pop(0), tiers=[Tier(**given, above_input_tokens=above) for above, given in rates.items()])
