"""What findings need to know of a request and its reply beyond their shapes. None of it can be read back as text."""

from hashlib import blake2s
from zlib import crc32

from msgspec import Struct

from protocols.parts import Call, Media, Part, Result, Text
from protocols.request import Request
from protocols.shape import MAX_NAME
from protocols.translation import Return
from protocols.wire import as_object, decode, encode

RECENT_MESSAGES = 12
SAMPLE = 200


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

    def digest(checksum: int) -> str:
        return blake2s(b"%d %d" % (tenant_id, checksum), digest_size=4, key=key).hexdigest()

    traits, settings = Traits(), request.settings
    system, history, position, pieces = _checksum([*request.system], 0), 0, 0, list[str]()
    recent = len(request.messages) - RECENT_MESSAGES
    for index, message in enumerate(request.messages):
        if message.role == "instruction" and not position:
            system = _checksum(message.parts, system)
            continue
        position += 1
        _sample(message.parts, pieces)
        if index >= recent or position.bit_count() == 1:
            history = crc32("".join(pieces).encode(), history)
            traits.history[position] = digest(history)
            pieces.clear()
    if system:
        traits.system = digest(system)
    if tools := request.tools:
        traits.tools = digest(crc32(encode([(tool.name, tool.description, tool.schema) for tool in tools])))
        traits.hosted_tools = any(tool.kind == "hosted" for tool in tools)
    traits.settings = digest(crc32(encode((settings.thinking, settings.choice, settings.output))))
    return traits


def _checksum(parts: list[Part], checksum: int) -> int:
    for part in parts:
        if type(part) is Text:
            checksum = crc32(part.text.encode(), checksum)
    return checksum


def _sample(parts: list[Part], pieces: list[str]) -> None:
    """A long text is known by its length and its end, which an edit nearly always changes."""
    for part in parts:
        if type(part) is Text:
            pieces.append(part.text if len(part.text) <= SAMPLE else f"{len(part.text)}{part.text[-SAMPLE:]}")
        elif type(part) is Call:
            pieces += part.id, part.name, part.arguments[-SAMPLE:]
        elif type(part) is Result:
            _sample(part.parts, pieces)
        elif type(part) is Media:
            pieces.append((part.data or part.url or "")[-SAMPLE:])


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
