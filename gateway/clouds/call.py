from dataclasses import dataclass
from typing import Any

from msgspec import Raw, json

from protocols.wire import without

FIRST_MESSAGES_VERSION = "2023-06-01"
_shallow = json.Decoder(dict[str, Raw])


@dataclass(slots=True)
class Call:
    method: str
    path: str
    headers: dict[str, str]
    body: bytes

    def fields(self) -> dict[str, Any]:
        """The body's top level. The values stay encoded, so a long conversation is not parsed again."""
        return _shallow.decode(self.body)


def bearer(call: Call, token: str) -> None:
    call.headers = without(call.headers, "x-api-key", "x-goog-api-key")
    if token:
        call.headers["authorization"] = f"Bearer {token}"


def versioned_fields(call: Call, first_version: str) -> dict[str, Any]:
    """The clouds take the version of Messages in the body, and each has its own name for the first one."""
    version = call.headers.pop("anthropic-version")
    return call.fields() | {"anthropic_version": first_version if version == FIRST_MESSAGES_VERSION else version}
