"""Token counts where no provider gives one: four bytes a token, which suits English and code."""

from protocols.parts import Call, Media, Part, Result, Text
from protocols.request import Request
from protocols.wire import encode

BYTES_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 4
TOKENS_PER_IMAGE = 1200
FILE_BYTES_PER_TOKEN = 100


def input_tokens(request: Request) -> int:
    tools = len(request.tools and encode([(tool.name, tool.description, tool.schema) for tool in request.tools]))
    return tools // BYTES_PER_TOKEN + _tokens(_with_inner(request)) + TOKENS_PER_MESSAGE * len(request.messages)


def body_tokens(request: Request, body: bytes) -> int:
    """From the body that was written for the request, which is quicker and errs upward."""
    if Media not in request.kinds:
        return output_tokens(len(body))
    media: list[Part] = [part for part in _with_inner(request) if type(part) is Media]
    attached = sum([len(part.data or "") for part in media if type(part) is Media])
    return output_tokens(max(len(body) - attached, 0)) + _tokens(media)


def output_tokens(characters: int) -> int:
    return -(-characters // BYTES_PER_TOKEN)


def _with_inner(request: Request) -> list[Part]:
    parts = [*request.system, *[part for message in request.messages for part in message.parts]]
    return parts + [inner for part in parts if type(part) is Result for inner in part.parts]


def _tokens(parts: list[Part]) -> int:
    size = tokens = 0
    for part in parts:
        if type(part) is Text:
            size += len(part.text) if part.text.isascii() else len(part.text.encode())
        elif type(part) is Call:
            size += len(part.name) + len(part.arguments)
        elif type(part) is Media:
            by_size = 0 if part.kind == "image" else len(part.data or "") // FILE_BYTES_PER_TOKEN
            tokens += max(TOKENS_PER_IMAGE, by_size)
    return tokens + output_tokens(size)
