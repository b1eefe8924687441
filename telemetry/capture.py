"""Bodies, for a tenant that has switched on capture. They are encrypted before they leave memory, and last a day."""

import time
import zlib

from accounts.batches import delete_in_batches
from accounts.keyring import keyring
from protocols.parts import Call, Opaque, ReplyPart
from protocols.wire import Json, as_text, decode, encode
from telemetry.models import Capture, RequestRecord
from telemetry.models.review import bodies_context
from telemetry.record import Record, first_id_at
from telemetry.redaction import without_keys

LIFETIME_SECONDS = 24 * 3600
MAX_CHARACTERS = 400_000  # of each body


def sealed(record: Record, received: Json, sent: Json | None, reply: list[ReplyPart]) -> bytes:
    bodies = {"received": received, "sent": sent, "reply": [_readable(part) for part in reply]}
    texts = {name: without_keys(_shortened(as_text(body)), None) for name, body in bodies.items() if body}
    return keyring().encrypt(zlib.compress(encode(texts), 1), bodies_context(record.id))


def bodies_of(record: RequestRecord) -> dict[str, str]:
    capture = Capture.objects.filter(pk=record.pk, pk__gte=_oldest_id()).first()
    packed = capture and keyring().decrypt(bytes(capture.sealed), bodies_context(record.pk))
    return dict(decode(zlib.decompress(packed))) if packed else {}


def forget_expired() -> None:
    delete_in_batches(Capture.objects.filter(pk__lt=_oldest_id()))


def _readable(part: ReplyPart) -> Json | None:
    if isinstance(part, Call):
        return {"call": part.name, "id": part.id, "arguments": part.arguments}
    return part.source if isinstance(part, Opaque) else {type(part).__name__.lower(): part.text}


def _shortened(text: str) -> str:
    """Keeps both ends: the instructions are at one, and the latest turns at the other."""
    half, excess = MAX_CHARACTERS // 2, len(text) - MAX_CHARACTERS
    return f"{text[:half]}\n[{excess:,} characters left out]\n{text[-half:]}" if excess > 0 else text


def _oldest_id() -> str:
    return first_id_at(time.time() - LIFETIME_SECONDS)
