"""What a call used, in one convention for every protocol."""

from msgspec import Struct
from msgspec.structs import astuple

STANDARD_TIERS = ("auto", "default", "standard", "unspecified", "traffic_type_unspecified", "on_demand")


class Usage(Struct):
    """Input includes the cache counts; output includes reasoning."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_1h_tokens: int = 0  # those of the cache writes that last an hour
    input_audio_tokens: int = 0  # those that were not cached
    output_audio_tokens: int = 0
    output_image_tokens: int = 0
    web_searches: int = 0
    file_searches: int = 0
    other_tool_calls: int = 0  # of hosted tools that have a fee
    service_tier: str = ""  # empty for the standard one
    estimated: bool = False

    def plausible(self) -> bool:
        counts = astuple(self)[:-2]
        return set(map(type, counts)) == {int} and min(counts) >= 0 and max(counts) < 2**31


def service_tier(*names: object) -> str:
    """The first of a provider's names that is not for its standard tier."""
    for name in names:
        if type(name) is str and name.isidentifier() and name.lower() not in STANDARD_TIERS:
            return name.lower().removeprefix("on_demand_")[:30]
    return ""
