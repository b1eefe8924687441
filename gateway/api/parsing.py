from typing import IO, Any

import msgspec
from rest_framework import exceptions, parsers


class Parser(parsers.BaseParser):
    """Unlike the usual one, it refuses what could be stored but never sent back, such as half a surrogate."""

    media_type = "application/json"

    def parse(self, stream: IO[bytes], media_type: Any = None, parser_context: Any = None) -> dict[str, Any]:
        try:
            return msgspec.json.decode(stream.read(), type=dict[str, Any])
        except (ValueError, RecursionError) as error:
            raise exceptions.ParseError(f"The body must be a JSON object: {error}.") from None
