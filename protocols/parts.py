"""What messages and replies are made of.

`source` is the wire form that a value was read from. A writer of the same protocol starts from it, so that
fields which Candor does not know survive. `cache` is a prompt-cache mark as the client wrote it.
None of these is ever part of a cycle, so the garbage collector is spared them.
"""

from typing import Literal

from msgspec import Struct

from protocols.wire import Json

ToolKind = Literal["function", "freeform", "search", "hosted"]
MediaKind = Literal["image", "file", "audio", "video"]


class Text(Struct, gc=False):
    text: str = ""
    source: Json | None = None
    cache: Json | None = None
    refusal: bool = False


class Media(Struct, gc=False):
    """Holds base64 `data` or a `url`."""

    field: str
    mime: str
    data: str | None = None
    url: str | None = None
    name: str | None = None
    detail: str | None = None
    source: Json | None = None
    cache: Json | None = None

    @classmethod
    def from_url(cls, field: str, url: str, usual_mime: str, source: Json) -> "Media":
        head, _, data = url.partition(",")
        if head.startswith("data:") and head.endswith(";base64"):
            return cls(field, head[5:].partition(";")[0] or usual_mime, data=data, source=source)
        return cls(field, usual_mime, url=url, source=source)

    @property
    def kind(self) -> MediaKind:
        return _MEDIA_KINDS.get(self.mime.partition("/")[0], "file")

    def as_url(self) -> str:
        return self.url or f"data:{self.mime};base64,{self.data}"


_MEDIA_KINDS: dict[str, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}


class Reasoning(Struct, gc=False):
    """`token` is what the client holds; `state` is what the issuing provider wants back, in its own spelling."""

    text: str = ""
    token: str | None = None
    state: Json | None = None
    source: Json | None = None
    issuer: str | None = None  # known only of state that Candor sealed; empty if the seal would not open


class Call(Struct, gc=False):
    id: str
    name: str
    arguments: str = ""
    kind: ToolKind = "function"
    namespace: str | None = None
    source: Json | None = None
    cache: Json | None = None
    cut: bool = False  # the reply ended inside the arguments
    original_id: str | None = None  # the provider's, where it had to be kept aside


class ToolMention(Struct, gc=False):
    """A tool that the conversation itself makes available, or takes away."""

    name: str
    namespace: str | None = None
    source: Json | None = None
    removed: bool = False


class Opaque(Struct, gc=False):
    """Something that only its own protocol can carry."""

    source: Json | None


class Result(Struct, gc=False):
    """`call` holds only what the result says of its call, until the history is linked."""

    call: Call
    parts: list["Part"]
    failed: bool = False
    source: Json | None = None
    cache: Json | None = None


Part = Text | Media | Reasoning | Call | Result | ToolMention | Opaque
ReplyPart = Text | Reasoning | Call | Opaque


def text_of(parts: list[Part]) -> str:
    return "\n".join([part.text for part in parts if type(part) is Text])
