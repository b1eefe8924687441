"""Responses and conversations that Candor holds for a tenant. Their content is encrypted for that tenant."""

from django.db import models

from accounts.encrypted import encrypted
from accounts.models import Tenant


def context_of(tenant_id: int) -> bytes:
    return b"stored for tenant %d" % tenant_id


@encrypted("items", lambda row: context_of(row.tenant_id))
@encrypted("head", lambda row: context_of(row.tenant_id))
@encrypted("job", lambda row: context_of(row.tenant_id))
class StoredResponse(models.Model):
    """One turn: its owner, who holds it upstream, and only its own items."""

    id = models.CharField(max_length=40, primary_key=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    parent_id = models.CharField(max_length=40, blank=True)
    status = models.CharField(max_length=12)
    issuer = models.CharField(max_length=400, blank=True)
    upstream_id = models.CharField(max_length=200, blank=True)  # where the provider holds the turn too
    items = models.BinaryField()  # its input and its output
    head = models.BinaryField()  # the response without its output
    job = models.BinaryField(default=b"")  # the request, while it waits to run in the background
    alive_until = models.DateTimeField(null=True)  # a job that has not reported by then has died
    expires_at = models.DateTimeField(db_index=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["tenant", "alive_until"],
                condition=models.Q(alive_until__isnull=False),
                name="running_responses",
            )
        ]

    def __str__(self) -> str:
        return self.id


class OutputItem(models.Model):
    """Finds the response of an item or container whose ID a provider chose. Candor's own IDs name their response."""

    response = models.ForeignKey(StoredResponse, models.CASCADE)
    item_id = models.CharField(max_length=200, db_index=True)

    def __str__(self) -> str:
        return self.item_id


@encrypted("metadata", lambda row: context_of(row.tenant_id))
class Conversation(models.Model):
    id = models.CharField(max_length=40, primary_key=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE, db_index=False)
    metadata = models.BinaryField()
    size = models.PositiveBigIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return self.id


@encrypted("content", lambda row: context_of(row.conversation.tenant_id))
class ConversationItem(models.Model):
    """In the order of their primary keys."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="items")
    item_id = models.CharField(max_length=200, db_index=True)
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.item_id
