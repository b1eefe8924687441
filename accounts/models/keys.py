import secrets
from hashlib import sha256

from django.db import models as db
from django.utils import timezone

from accounts.models.revision import Watched
from accounts.models.tenants import Tenant
from accounts.validators import list_of_text
from protocols.losses import Policy

PREFIX_LENGTH = 14


def digest_of(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


class ApiKey(Watched):
    tenant = db.ForeignKey(Tenant, db.CASCADE, related_name="keys")
    name = db.CharField(max_length=100)
    prefix = db.CharField(max_length=PREFIX_LENGTH, editable=False, db_index=True)
    secret_sha256 = db.CharField(max_length=64, unique=True, editable=False)
    models = db.JSONField(
        "allowed models",
        default=list,
        blank=True,
        validators=[list_of_text],
        help_text='Names or patterns, such as ["coder", "small-*"]. An empty list allows every model.',
    )
    loss_policy = db.CharField(
        max_length=10, choices=[(p.value, p.value) for p in Policy], default=Policy.DECLARE.value
    )
    created_at = db.DateTimeField(auto_now_add=True)
    revoked_at = db.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"
        ordering = ["tenant__name", "name"]
        constraints = [db.UniqueConstraint(fields=["tenant", "name"], name="one_key_of_a_name_per_tenant")]

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    def set_secret(self, secret: str | None = None) -> str:
        """Returns the secret, a new one unless it is given. Only its hash is kept."""
        secret = secret or f"sk-cdr-{secrets.token_urlsafe(36)}"
        self.secret_sha256 = digest_of(secret)
        self.prefix = secret[: min(PREFIX_LENGTH, len(secret) // 3)]  # never most of a short one
        return secret

    def revoke(self) -> None:
        self.revoked_at = self.revoked_at or timezone.now()
        self.save(update_fields=["revoked_at"])
