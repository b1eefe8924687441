"""A provider's error message, made safe to pass on or to keep."""

import gc
import re
from collections.abc import Iterable, Iterator
from typing import Any

from protocols.parts import Call, Media, Opaque, Part, Reasoning, Result, Text
from protocols.request import Request

MAX_KEPT_LENGTH = 300
# A whole key, or one that the provider has starred out only in part.
_KEY_LIKE = re.compile(
    r"\b(sk|gsk|xai|csk)[-_][\w*.-]{8,}|\bAIza[\w-]{20,}|(?<=Bearer )[\w.~+/=-]{12,}|(?<=key=)[\w-]{8,}"
)
_QUOTED = re.compile(r"""(?<!\w)(['"`])(.+?)(\1(?!\w)|$)""")
_WORD = re.compile(r"\w+")
LONG_WORD, PHRASE_WORDS = 12, 3


def without_keys(message: str, provider_key: str | None) -> str:
    return _KEY_LIKE.sub("[key]", message.replace(provider_key, "[key]") if provider_key else message)


def without_quotations(message: str, request: Request, replied: Iterable[str] = ()) -> str:
    """Removes whatever the request or the reply also says: in quotes, as a phrase, or as one long word."""
    message = message[:MAX_KEPT_LENGTH]
    said = "\n".join([*_said_in(request), *replied])
    words = list(_WORD.finditer(message))
    spans = [quoted.span(2) for quoted in _QUOTED.finditer(message)]
    spans += [word.span() for word in words if len(word[0]) >= LONG_WORD]
    spans += [(first.start(), last.end()) for first, last in zip(words, words[PHRASE_WORDS - 1 :], strict=False)]
    hidden = {i for start, end in spans if message[start:end] in said for i in range(start, end)}
    return "".join(char if i not in hidden else "" if i - 1 in hidden else "[text]" for i, char in enumerate(message))


def _said_in(request: Request) -> Iterator[str]:
    yield from _texts([*request.system, *(part for turn in request.messages for part in turn.parts)])
    settings = request.settings
    yield from _prose([[tool.description, tool.schema, tool.grammar] for tool in request.tools])
    yield from _prose([settings.stop, settings.user, settings.output and settings.output.schema])


def _prose(values: list[Any]) -> Iterator[str]:
    """The longer strings anywhere in JSON. The short ones are keywords, which an error needs."""
    while values:
        yield from [value for value in values if type(value) is str and len(value) >= LONG_WORD]
        values = gc.get_referents(*values)


def _texts(parts: list[Part]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, Text | Reasoning):
            yield part.text
        elif isinstance(part, Call):
            yield part.arguments
        elif isinstance(part, Result):
            yield from _texts(part.parts)
        elif isinstance(part, Media):
            yield part.url or ""
        elif isinstance(part, Opaque):
            yield from _prose([part.source])
