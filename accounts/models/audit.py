from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from accounts.models.tenants import Tenant


class AuditEntry(models.Model):
    """One change to one row. accounts.audit writes these."""

    class Action(models.TextChoices):
        ADDED = "added"
        CHANGED = "changed"
        DELETED = "deleted"

    at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=200, blank=True)
    source = models.CharField(max_length=40, help_text="admin, api, or the name of a command.")
    # An entry outlives its tenant. One without a tenant is for operators only.
    tenant = models.ForeignKey(Tenant, models.DO_NOTHING, db_constraint=False, null=True, related_name="+")
    action = models.CharField(max_length=10, choices=Action)
    kind = models.CharField(max_length=60)
    object_id = models.CharField("object ID", max_length=64)
    name = models.TextField()
    changes = models.JSONField(encoder=DjangoJSONEncoder, help_text="Each field's value before and after.")

    class Meta:
        verbose_name_plural = "audit entries"
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.action} {self.kind} {self.name}"
