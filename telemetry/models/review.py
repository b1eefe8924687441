"""What is stored beside records, so that lists and charts need not read them."""

from django.db import models

from accounts.encrypted import encrypted
from accounts.models import Tenant
from telemetry.models.records import LOOSE, RequestRecord


class Labelled(models.Model):
    class Kind(models.TextChoices):
        FINDING = "finding"
        LOSS = "loss"
        ATTEMPT = "attempt"  # the provider's ID of an attempt before the last, for search

    tenant = models.ForeignKey(Tenant, related_name="+", **LOOSE)
    kind = models.CharField(max_length=7, choices=Kind)
    name = models.CharField(max_length=210)  # a finding's code, a loss as `field=effect`, or `id:` and an ID

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Mark(Labelled):
    """One finding or loss of one request."""

    record = models.ForeignKey(RequestRecord, related_name="marks", **LOOSE)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["record", "name"], name="one_mark_of_a_name")]
        indexes = [models.Index(fields=["name", "-record"]), models.Index(fields=["tenant", "name", "-record"])]


class MarkCount(Labelled):
    hour = models.DateTimeField()
    requests = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["hour", "tenant", "name"], name="one_count_of_a_name")]


def bodies_context(request_id: str) -> bytes:
    return f"bodies {request_id}".encode()


@encrypted("sealed", lambda capture: bodies_context(capture.pk))
class Capture(models.Model):
    """A request's bodies, encrypted, where its tenant has asked for them."""

    record = models.OneToOneField(RequestRecord, models.DO_NOTHING, primary_key=True, db_constraint=False)
    sealed = models.BinaryField()

    def __str__(self) -> str:
        return self.record_id
