"""Token counts where no provider gives one: four bytes a token, which suits English and code."""

from protocols.parts import Call, Media, Opaque, Part, Result, Text
from protocols.request import Request
from protocols.wire import encode

BYTES_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
TOKENS_PER_IMAGE = 1200
FILE_BYTES_PER_TOKEN = 100


def input_tokens(request: Request) -> int:
    tools = len(request.tools and encode([(tool.name, tool.description, tool.schema) for tool in request.tools]))
    parts = [*request.system, *[part for message in request.messages for part in message.parts]]
    return tools // BYTES_PER_TOKEN + _tokens(parts) + TOKENS_PER_MESSAGE * len(request.messages)


def body_tokens(request: Request, body: bytes) -> int:
    """Quicker, from the body that was written for it, and a little higher. An attachment's size would mislead."""
    return output_tokens(len(body)) if request.kinds.isdisjoint((Media, Opaque)) else input_tokens(request)


def output_tokens(characters: int) -> int:
    return -(-characters // BYTES_PER_TOKEN)


def _tokens(parts: list[Part]) -> int:
    """Extends the list with what is inside results."""
    size = tokens = 0
    for part in parts:
        if type(part) is Text:
            size += len(part.text) if part.text.isascii() else len(part.text.encode())
        elif type(part) is Call:
            size += len(part.name) + len(part.arguments)
        elif type(part) is Result:
            parts += part.parts
        elif type(part) is Media:
            by_size = 0 if part.kind == "image" else len(part.data or "") // FILE_BYTES_PER_TOKEN
            tokens += max(TOKENS_PER_IMAGE, by_size)
    return tokens + output_tokens(size)
