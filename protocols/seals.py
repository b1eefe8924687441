"""Reasoning state, sealed with its issuer and tenant so that it goes back only where it came from."""

import typing
from base64 import b64decode, b64encode
from collections.abc import Mapping

import msgspec

from protocols import call_ids
from protocols.parts import Call, Part, Reasoning, Text
from protocols.request import Message, Request
from protocols.wire import Json

# Whole base64 groups, so a token is still base64. Gemini's SDK decodes it and sends it back in the URL-safe alphabet.
MARK = "CandorS1"
SUMMARY = "candor"  # the issuer of a summary, which any model can read


class Cipher(typing.Protocol):
    def encrypt(self, plain: bytes, context: bytes) -> bytes: ...

    def decrypt(self, sealed: bytes, context: bytes) -> bytes | None: ...


class Contents(msgspec.Struct, array_like=True):
    issuer: str
    states: list[Json]
    call_id: str | None = None  # the provider's, where it is too long to travel


def context_of(tenant_id: int) -> bytes:
    return b"reasoning of tenant %d" % tenant_id


class Seals:
    def __init__(self, cipher: Cipher, tenant_id: int) -> None:
        self._cipher = cipher
        self._context = context_of(tenant_id)

    def seal(self, contents: Contents) -> str:
        return MARK + b64encode(self._cipher.encrypt(msgspec.json.encode(contents), self._context)).decode()

    def open(self, token: str) -> Contents | None:
        try:
            sealed = b64decode(token[len(MARK) :].replace("-", "+").replace("_", "/") + "==")
        except ValueError:
            return None
        plain = self._cipher.decrypt(sealed, self._context)
        return None if plain is None else _decode(plain)


_decode = msgspec.json.Decoder(Contents).decode


def kept_ids(request: Request) -> list[str]:
    """The calls that have more kept under their IDs than the client holds."""
    return [call.id for call in request.calls if call_ids.has_more_kept(call.id)]


def unseal(request: Request, seals: Seals, kept: Mapping[str, str | None]) -> None:
    """Replaces each sealed token, and each one kept under a call's ID, with the state inside."""
    if kept:
        request.kinds.add(Reasoning)
    for message in request.messages if Reasoning in request.kinds else ():
        if message.role == "assistant":
            _unseal_message(message, seals, kept)


def _unseal_message(message: Message, seals: Seals, kept: Mapping[str, str | None]) -> None:
    parts: list[Part] = []
    recalled = False
    for part in message.parts:
        if type(part) is Reasoning and part.token and part.token.startswith(MARK):
            contents, message.changed = seals.open(part.token), True
            if contents and contents.issuer == SUMMARY:
                message.role, message.source = "user", None
                parts.append(Text(f"A summary of the conversation so far:\n\n{contents.states[0]['text']}"))
            else:
                parts += _states(contents, part.source)
            continue
        if type(part) is Call and part.id in kept:
            token = kept[part.id]
            contents = seals.open(token) if token else None
            part.original_id = contents.call_id if contents else None
            if contents is None or contents.states:
                parts += _states(contents, None)
                recalled |= contents is not None
                message.changed = True
        parts.append(part)
    # What was kept is the same reasoning that the client may have sent back as text.
    message.parts = [p for p in parts if type(p) is not Reasoning or p.issuer is not None] if recalled else parts


def _states(contents: Contents | None, source: Json | None) -> list[Reasoning]:
    if contents is None:
        return [Reasoning(source=source, issuer="")]
    states = [Reasoning(state=state, source=source, issuer=contents.issuer) for state in contents.states]
    return states or [Reasoning(issuer=contents.issuer)]


def last_issuer(request: Request) -> str | None:
    for message in reversed(request.messages) if Reasoning in request.kinds else ():
        for part in message.parts:
            if type(part) is Reasoning and part.issuer and part.state:
                return part.issuer
    return None
