"""Keys as the request path sees them."""

from fnmatch import fnmatchcase

from msgspec import Struct

from accounts.models import ApiKey
from protocols.losses import Policy


class Caller(Struct, frozen=True):
    key_id: int
    key_prefix: str
    tenant_id: int
    models: tuple[str, ...] = ()
    loss_policy: Policy = Policy.DECLARE
    allow_storage: bool = True

    def may_use(self, model: str) -> bool:
        return not self.models or any(fnmatchcase(model, pattern) for pattern in self.models)


def load_callers() -> dict[str, Caller]:
    """By the hash of their secret."""
    keys = ApiKey.objects.filter(revoked_at=None, tenant__disabled=False).select_related("tenant").order_by()
    return {
        key.secret_sha256: Caller(
            key.pk, key.prefix, key.tenant_id, tuple(key.models), Policy(key.loss_policy), key.tenant.allow_storage
        )
        for key in keys
    }
