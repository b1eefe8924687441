from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone

from accounts.keyring import keyring
from protocols.failure import Failure
from protocols.wire import decode, encode
from routing.models.stored import context_of

MAX_HISTORY_BYTES = 32 * 2**20


def packed(value: Any, tenant_id: int) -> bytes:
    return keyring().encrypt(encode(value), context_of(tenant_id))


def unpacked(data: bytes | memoryview, tenant_id: int) -> Any:
    plain = keyring().decrypt(bytes(data), context_of(tenant_id))
    if plain is None:
        raise Failure(503, "state_unreadable", "This was stored under a secret key that the gateway no longer has.")
    return decode(plain)


def expiry() -> datetime:
    return timezone.now() + timedelta(days=settings.STORAGE_DAYS)


def too_long() -> Failure:
    message = f"The history is larger than {MAX_HISTORY_BYTES // 2**20} MB. Start a new one."
    return Failure(413, "request_too_large", message)
