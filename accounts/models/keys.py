import re
import secrets
from datetime import UTC, datetime, timedelta
from hashlib import sha256

from django.core.exceptions import ValidationError
from django.db import models as db
from django.utils import timezone

from accounts.models.limited import Limited
from accounts.models.revision import Watched
from accounts.models.tenants import Tenant
from accounts.validators import list_of_text
from protocols.losses import Policy

PREFIX_LENGTH = 14
MIN_SECRET_LENGTH = 16
DEFAULT_OVERLAP, MAX_OVERLAP = timedelta(days=1), timedelta(days=365)


def digest_of(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()


class ApiKey(Watched, Limited):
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
    owner = db.CharField(max_length=200, blank=True, help_text="Whom to ask about this key.")
    tags = db.JSONField(default=list, blank=True, validators=[list_of_text], help_text='Such as ["ci", "search"].')
    disabled = db.BooleanField(default=False, help_text="Unlike revoking, this can be undone.")
    expires_at = db.DateTimeField(null=True, blank=True)
    # The secret from before the last rotation, and when it stops working
    previous_sha256 = db.CharField(max_length=64, blank=True, editable=False, db_index=True)
    previous_expires_at = db.DateTimeField(null=True, editable=False)
    created_at = db.DateTimeField(auto_now_add=True)
    last_used_at = db.DateTimeField(null=True, editable=False)  # the roll-up job sets it
    revoked_at = db.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"
        ordering = ["tenant__name", "name"]
        constraints = [db.UniqueConstraint(fields=["tenant", "name"], name="one_key_of_a_name_per_tenant")]

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    def clean(self) -> None:
        if isinstance(self.expires_at, datetime):
            if not 1970 <= self.expires_at.year < 9999:
                raise ValidationError({"expires_at": "This is out of range. Leave it empty for a key that lasts."})
            self.expires_at = self.expires_at.replace(tzinfo=self.expires_at.tzinfo or UTC)
        same = db.Q(secret_sha256=self.secret_sha256) | db.Q(previous_sha256=self.secret_sha256)
        if self.secret_sha256 and ApiKey.objects.filter(same).exclude(pk=self.pk).exists():
            raise ValidationError("Another key has, or had, this secret.")

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "disabled" if self.disabled else "active"

    def set_secret(self, secret: str | None = None) -> str:
        """Returns the secret, a new one unless it is given. Only its hash is kept."""
        secret = secret or f"sk-cdr-{secrets.token_urlsafe(36)}"
        self.secret_sha256 = digest_of(secret)
        self.prefix = secret[: min(PREFIX_LENGTH, len(secret) // 3)]  # never most of a short one
        return secret

    def import_secret(self, secret: str) -> None:
        """Adopts a secret that clients already hold."""
        if not re.fullmatch(rf"[!-~]{{{MIN_SECRET_LENGTH},}}", secret):
            raise ValidationError(f"A secret needs {MIN_SECRET_LENGTH} or more ASCII characters, and no space.")
        self.set_secret(secret)

    def import_digest(self, digest: str) -> None:
        digest = digest.lower()
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise ValidationError("secret_sha256 must be 64 hexadecimal digits.")
        if digest != self.secret_sha256:
            self.secret_sha256, self.prefix = digest, f"sha256:{digest[:7]}"

    def rotate(self, overlap: timedelta = DEFAULT_OVERLAP) -> str:
        """Saves and returns a new secret. The last one works through the overlap; any before it stops now."""
        if self.revoked_at:
            raise ValidationError("A revoked key cannot be rotated. Make a new one.")
        if not timedelta(0) <= overlap <= MAX_OVERLAP:
            raise ValidationError(f"The overlap must be from 0 to {MAX_OVERLAP.days} days.")
        self.previous_sha256, self.previous_expires_at = self.secret_sha256, timezone.now() + overlap
        secret = self.set_secret()
        self.save(update_fields=["secret_sha256", "prefix", "previous_sha256", "previous_expires_at"])
        return secret

    def revoke(self) -> None:
        self.revoked_at = self.revoked_at or timezone.now()
        self.save(update_fields=["revoked_at"])
