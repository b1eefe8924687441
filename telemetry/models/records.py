from typing import Any

from django.db import models
from msgspec.json import decode

from accounts.models import ApiKey, Tenant
from accounts.money import UsdField, plain
from routing.models import Deployment

USAGE = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")
# A record outlives what it names, and may be written after that is gone.
LOOSE: dict[str, Any] = {"on_delete": models.DO_NOTHING, "db_constraint": False, "db_index": False, "null": True}


class DetailsField(models.JSONField):
    def from_db_value(self, value: str | None, expression: object, connection: object) -> Any:
        return value and decode(value)  # the review reads most records, and the standard library is far slower


class RequestRecord(models.Model):
    id = models.CharField("ID", max_length=32, primary_key=True)
    started_at = models.DateTimeField()
    tenant = models.ForeignKey(Tenant, related_name="+", **LOOSE)
    key = models.ForeignKey(ApiKey, related_name="+", **LOOSE)
    key_prefix = models.CharField(max_length=20)
    client_format = models.CharField(max_length=30)
    operation = models.CharField(max_length=20)
    stream = models.BooleanField()
    state = models.CharField(max_length=12)
    status = models.PositiveSmallIntegerField()
    error_code = models.CharField(max_length=60, blank=True)
    requested_model = models.CharField(max_length=200, blank=True)
    model = models.CharField(max_length=200, blank=True)
    deployment = models.ForeignKey(Deployment, related_name="+", **LOOSE)
    provider_format = models.CharField(max_length=30, blank=True)
    upstream_request_id = models.CharField("provider's request ID", max_length=200, blank=True)
    conversation = models.CharField(max_length=32, blank=True)
    duration_ms = models.FloatField()
    first_token_ms = models.FloatField(null=True)
    input_tokens = models.BigIntegerField()
    cache_read_tokens = models.BigIntegerField()
    cache_write_tokens = models.BigIntegerField()
    output_tokens = models.BigIntegerField()
    reasoning_tokens = models.BigIntegerField()
    usage_estimated = models.BooleanField()
    cost_usd = UsdField("cost (USD)", null=True)  # None where no part of it has a price
    unpriced = models.BooleanField(db_default=False)  # some part of it has none
    rolled_up = models.BooleanField(db_default=False)
    unreviewed = models.BooleanField(db_default=False)  # its findings and losses are still to be marked
    details = DetailsField()

    class Meta:
        verbose_name = "request"
        ordering = ["-id"]  # IDs begin with the time
        indexes = [
            models.Index(fields=["tenant", "-id"]),
            models.Index(fields=["key", "-id"]),
            models.Index(fields=["conversation", "-id"]),
            models.Index(fields=["upstream_request_id"]),
            models.Index(fields=["id"], condition=~models.Q(state="completed"), name="records_not_completed"),
            models.Index(fields=["id"], condition=models.Q(unreviewed=True), name="records_to_review"),
            models.Index(fields=["id"], condition=models.Q(rolled_up=False), name="records_to_roll_up"),
        ]

    def __str__(self) -> str:
        return self.id

    def as_json(self) -> dict[str, Any]:
        same = ("id", "state", "status", "operation", "stream", "requested_model", "model", "client_format")
        return {
            **{name: getattr(self, name) for name in (*same, "key_prefix", "duration_ms", "first_token_ms")},
            "started_at": self.started_at.isoformat(),
            "provider_format": self.provider_format or None,
            "upstream_request_id": self.upstream_request_id or None,
            "usage": {name: getattr(self, name) for name in USAGE} | {"estimated": self.usage_estimated},
            "cost_usd": None if self.cost_usd is None else plain(self.cost_usd),
            "unpriced": self.unpriced,
            **self.details,
        }
