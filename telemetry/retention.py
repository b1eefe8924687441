"""Deleting what has aged. Daily roll-ups stay, since budgets and bills rest on them."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from accounts.batches import delete_in_batches
from telemetry.models import RequestRecord, Rollup
from telemetry.record import first_id_at

HOURLY_LIFETIME = timedelta(days=90)


def forget_old() -> None:
    now = timezone.now()
    oldest = first_id_at((now - timedelta(days=settings.RECORD_DAYS)).timestamp())
    delete_in_batches(RequestRecord.objects.filter(id__lt=oldest, rolled_up=True))
    delete_in_batches(Rollup.objects.filter(span=Rollup.Span.HOUR, start__lt=now - HOURLY_LIFETIME))
