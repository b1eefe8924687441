"""Keys as the request path sees them."""

import math
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from accounts.limits import Limits, limits_of
from accounts.models import ApiKey
from protocols.losses import Policy


class Caller(Struct, frozen=True):
    key_id: int
    key_prefix: str
    tenant_id: int
    models: tuple[str, ...] = ()
    loss_policy: Policy = Policy.DECLARE
    allow_storage: bool = True
    limits: tuple[Limits, ...] = ()
    expires: float = math.inf
    capture_bodies: bool = False

    def may_use(self, model: str) -> bool:
        return not self.models or any(fnmatchcase(model, pattern) for pattern in self.models)


def load_callers() -> dict[str, Caller]:
    """By the hash of their secret."""
    callers = {}
    keys = ApiKey.objects.filter(revoked_at=None, disabled=False, tenant__disabled=False)
    for key in keys.select_related("tenant").order_by():
        caller = callers[key.secret_sha256] = caller_of(key)
        if key.previous_expires_at:
            expires = min(caller.expires, key.previous_expires_at.timestamp())
            callers.setdefault(key.previous_sha256, replace(caller, expires=expires))
    return callers


def caller_of(key: ApiKey) -> Caller:
    return Caller(
        key.pk,
        key.prefix,
        key.tenant_id,
        tuple(key.models),
        Policy(key.loss_policy),
        key.tenant.allow_storage,
        limits_of("key", key) + limits_of("tenant", key.tenant),
        key.expires_at.timestamp() if key.expires_at else math.inf,
        capture_bodies=key.tenant.capture_bodies and key.tenant.allow_storage,
    )
