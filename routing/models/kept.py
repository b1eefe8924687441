from django.db import models

from accounts.encrypted import encrypted
from accounts.models import Tenant
from protocols import seals


@encrypted("token", lambda kept: seals.context_of(kept.tenant_id), prefix=seals.MARK)
class KeptState(models.Model):
    """Sealed reasoning state, for clients whose protocol has no place to hold it."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    call_id = models.CharField(max_length=64)
    token = models.TextField()
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "call_id"], name="one_state_per_call")]

    def __str__(self) -> str:
        return self.call_id
