from decimal import Decimal

from django.db import models

from accounts.models import ApiKey, Tenant
from accounts.money import UsdField
from routing.models import Deployment
from telemetry.models.records import LOOSE, USAGE

SUMS = ("requests", "errors", "disconnects", "unpriced", *USAGE, "cost_usd")


class Rollup(models.Model):
    """The sums of the records that began in one hour or day, for one key, model and deployment."""

    class Span(models.TextChoices):
        HOUR = "hour"
        DAY = "day"

    span = models.CharField(max_length=4, choices=Span)
    start = models.DateTimeField()
    tenant = models.ForeignKey(Tenant, related_name="+", **LOOSE)
    key = models.ForeignKey(ApiKey, related_name="+", **LOOSE)
    model = models.CharField(max_length=200, blank=True)
    deployment = models.ForeignKey(Deployment, related_name="+", **LOOSE)

    requests = models.BigIntegerField(default=0)
    errors = models.BigIntegerField(default=0)
    disconnects = models.BigIntegerField(default=0)
    unpriced = models.BigIntegerField(default=0)  # requests that cost more than is known
    input_tokens = models.BigIntegerField(default=0)
    cache_read_tokens = models.BigIntegerField(default=0)
    cache_write_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    reasoning_tokens = models.BigIntegerField(default=0)
    cost_usd = UsdField(default=Decimal(0))

    durations = models.JSONField(default=dict)  # of completed requests: a count for each bucket of telemetry.histograms

    class Meta:
        indexes = [
            models.Index(fields=["span", "start"]),
            models.Index(fields=["tenant", "span", "start"]),
            models.Index(fields=["key", "span", "start"]),
        ]

    def __str__(self) -> str:
        return f"the {self.span} from {self.start:%Y-%m-%d %H:%M}"
