"""What findings need to know of a request and its reply beyond their shapes. None of it can be read back as text."""

from functools import lru_cache
from hashlib import blake2s
from itertools import pairwise
from zlib import crc32

from msgspec import Struct

from protocols.parts import Call, Media, Result, Text
from protocols.request import Message, Request
from protocols.shape import MAX_NAME
from protocols.translation import Return
from protocols.wire import as_object, decode, encode

RECENT_MESSAGES = 12
SAMPLE = 100


class Traits(Struct, omit_defaults=True):
    # Keyed digests of the parts of the prompt's prefix, in the order in which providers cache them.
    tools: str = ""
    system: str = ""
    settings: str = ""
    history: dict[int, str] = {}  # of the first n messages: the latest few n, and the powers of two
    in_session: bool = False  # the client named its conversation in a header
    resent: bool = False  # the client said that this is a retry
    hosted_tools: bool = False
    cut_calls: list[str] = []
    malformed_calls: list[str] = []
    open_calls: list[str] = []  # begun toward the client, and never closed
    malformed_answer: bool = False


def traits_of(request: Request, key: bytes, tenant_id: int) -> Traits:
    """A checksum is quick over a long prompt; the key keeps it from confirming a guess."""

    keyed = blake2s(b"%d " % tenant_id, digest_size=4, key=key)

    def digest(checksum: int) -> str:
        hasher = keyed.copy()
        hasher.update(b"%d" % checksum)
        return hasher.hexdigest()

    traits, settings, messages = Traits(), request.settings, request.messages
    first = next((i for i, message in enumerate(messages) if message.role != "instruction"), len(messages))
    instructions = [*request.system, *[part for message in messages[:first] for part in message.parts]]
    if system := "".join([part.text for part in instructions if type(part) is Text]):
        traits.system = digest(crc32(system.encode()))
    checksum = 0
    for start, end in pairwise(_positions(len(messages) - first)):
        checksum = crc32(_sample(messages[first + start : first + end]), checksum)
        traits.history[end] = digest(checksum)
    if tools := request.tools:
        traits.tools = digest(crc32(encode([(tool.name, tool.description, tool.schema) for tool in tools])))
        traits.hosted_tools = any(tool.kind == "hosted" for tool in tools)
    traits.settings = digest(crc32(encode((settings.thinking, settings.choice, settings.output))))
    return traits


@lru_cache(maxsize=1024)
def _positions(length: int) -> list[int]:
    recent = range(max(length - RECENT_MESSAGES + 1, 0), length + 1)
    return sorted({0, *(2**power for power in range(length.bit_length())), *recent})


def _sample(messages: list[Message]) -> bytes:
    """A long text is known by its length and its end, which an edit nearly always changes."""
    pieces: list[object] = []
    for message in messages:
        for outer in message.parts:
            for part in outer.parts if type(outer) is Result else (outer,):
                if type(part) is Text:
                    pieces += len(part.text), part.text[-SAMPLE:]
                elif type(part) is Call:
                    pieces += part.id, part.name, part.arguments[-SAMPLE:]
                elif type(part) is Media:
                    pieces.append((part.data or part.url or "")[-SAMPLE:])
    return encode(pieces)[1:-1] + b"," if pieces else b""  # the same bytes wherever the history is divided


def note_reply(traits: Traits, reply: Return, wants_json: bool) -> None:
    parts = reply.tally.parts
    for part in parts:
        if type(part) is Call:
            if part.cut:
                traits.cut_calls.append(part.name[:MAX_NAME])
            elif part.kind == "function" and as_object(part.arguments) is None:
                traits.malformed_calls.append(part.name[:MAX_NAME])
    if reply.tally.end is None:
        begun = (block.part for block in reply.reader.blocks.values())
        traits.open_calls = [part.name[:MAX_NAME] for part in begun if type(part) is Call]
    elif wants_json and reply.tally.end.reason != "tools":
        texts = [part for part in parts if type(part) is Text and (part.source or {}).get("phase") != "commentary"]
        try:
            decode("".join([part.text for part in texts]).encode())
        except ValueError:
            traits.malformed_answer = not any(part.refusal for part in texts)
