"""Token counts, in one convention for every protocol."""

from msgspec import Struct


class Usage(Struct):
    """Input includes the cache counts; output includes reasoning."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    estimated: bool = False
