import secrets
from typing import Any

from django.contrib.auth.models import User
from django.db import models

from accounts.models.keys import PREFIX_LENGTH, digest_of
from accounts.models.tenants import Tenant


class Member(models.Model):
    """A user's role in one tenant. The third role, operator, is Django's superuser and spans all tenants."""

    class Role(models.TextChoices):
        ADMIN = "admin", "Tenant admin"
        VIEWER = "viewer", "Tenant viewer"

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    class Meta:
        ordering = ["tenant__name", "user__username"]
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="one_role_per_tenant")]

    def __str__(self) -> str:
        return f"{self.user} in {self.tenant}"

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self.user.is_staff:  # Django's admin lets only staff log in
            self.user.is_staff = True
            self.user.save(update_fields=["is_staff"])
        super().save(*args, **kwargs)


class ManagementToken(models.Model):
    """Acts as its user in the management API, with whatever roles the user has at the time."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=PREFIX_LENGTH, editable=False)
    secret_sha256 = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["user__username", "name"]

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"

    def set_secret(self) -> str:
        """Returns a new secret. Only its hash is kept."""
        secret = f"mt-cdr-{secrets.token_urlsafe(36)}"
        self.secret_sha256, self.prefix = digest_of(secret), secret[:PREFIX_LENGTH]
        return secret
