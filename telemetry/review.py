"""The job that stores records' findings and losses, for filters and the dashboard. It is safe to repeat."""

import time
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count

from accounts.batches import RUN_SECONDS, delete_in_batches
from telemetry.findings import findings_of
from telemetry.findings.case import Case, cases_of
from telemetry.models import Mark, MarkCount, RequestRecord
from telemetry.record import first_id_at

BATCH = 200
HOUR = timedelta(hours=1)


def review() -> None:
    waiting = RequestRecord.objects.filter(unreviewed=True).order_by("pk")
    deadline = time.monotonic() + RUN_SECONDS
    while time.monotonic() < deadline and (records := list(waiting[:BATCH])):
        marks = [mark for case in cases_of(records) for mark in _marks(case)]
        with transaction.atomic():
            Mark.objects.bulk_create(marks, ignore_conflicts=True)
            for hour in {mark.record.started_at.replace(minute=0, second=0, microsecond=0) for mark in marks}:
                _count(hour)
            RequestRecord.objects.filter(pk__in=[record.pk for record in records]).update(unreviewed=False)
        if len(records) < BATCH:
            break


def forget_orphans() -> None:
    """Marks go once retention has taken their records. Their counts stay, like the roll-ups."""
    oldest = RequestRecord.objects.values_list("pk", flat=True).order_by("pk").first()
    delete_in_batches(Mark.objects.filter(record__lt=oldest or first_id_at(time.time() - 60)))


def _marks(case: Case) -> list[Mark]:
    codes = [finding.code for finding in findings_of(case)]
    names = [(Mark.Kind.FINDING, code) for code in codes]
    names += [(Mark.Kind.LOSS, f"{loss.field}={loss.effect}") for loss in case.details.losses]
    record = case.record
    marks = [Mark(record=record, tenant_id=record.tenant_id, kind=kind, name=name) for kind, name in names]
    # Only now is it known that the turn before was left unanswered.
    return marks + (_marks(case.previous) if "result_missing" in codes and case.previous else [])


def _count(hour: datetime) -> None:
    first, last = first_id_at(hour.timestamp()), first_id_at((hour + HOUR).timestamp())
    counts = Mark.objects.filter(record__gte=first, record__lt=last).values("tenant_id", "kind", "name")
    MarkCount.objects.bulk_create(
        [MarkCount(hour=hour, **count) for count in counts.annotate(requests=Count("*"))],
        update_conflicts=True,
        unique_fields=["hour", "tenant", "name"],
        update_fields=["requests"],
    )
