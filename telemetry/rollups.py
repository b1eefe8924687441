"""The roll-up job. One transaction adds a batch of records and marks them, so each counts once, however late."""

import time
from collections import Counter, defaultdict
from datetime import datetime
from decimal import Decimal
from typing import Any

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from accounts.batches import RUN_SECONDS
from accounts.models import ApiKey
from telemetry.histograms import bucket_of
from telemetry.models import RequestRecord, Rollup
from telemetry.models.records import USAGE
from telemetry.models.rollups import SUMS
from telemetry.usage import Totals, start_of

BATCH = 1000
LOCK = 0xCA4D0201
GROUP = ("tenant_id", "key_id", "model", "deployment_id")
COLUMNS = (*GROUP, *USAGE, "id", "started_at", "state", "cost_usd", "unpriced", "duration_ms")
TOTALS = (*SUMS, "durations")

Row = Any  # a named tuple of COLUMNS; model instances would cost several times as much


def roll_up() -> None:
    deadline = time.monotonic() + RUN_SECONDS
    while time.monotonic() < deadline and _waiting().exists():
        records = _roll_batch()
        # After the transaction, in which locks on keys could deadlock with an operator's change.
        for key, at in {record.key_id: record.started_at for record in records}.items():
            ApiKey.objects.filter(Q(last_used_at=None) | Q(last_used_at__lt=at), pk=key).update(last_used_at=at)
        if len(records) < BATCH:
            break


def _waiting() -> QuerySet[RequestRecord]:
    return RequestRecord.objects.filter(rolled_up=False).order_by("id")


@transaction.atomic
def _roll_batch() -> list[Row]:
    if connection.vendor == "postgresql":  # SQLite has one writer anyway
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])
    records: list[Row] = list(_waiting().values_list(*COLUMNS, named=True)[:BATCH])
    alike = defaultdict(list)
    for record in records:
        alike[record.started_at.timestamp() // 3600, record[: len(GROUP)]].append(record)
    hours = {(start_of("hour", rows[0].started_at), group): _totals(rows) for (_, group), rows in alike.items()}
    for span in Rollup.Span:
        _add(span, hours)
    RequestRecord.objects.filter(pk__in=[record.id for record in records]).update(rolled_up=True)
    return records


def _totals(records: list[Row]) -> Totals:
    columns = dict(zip(COLUMNS, zip(*records, strict=True), strict=True))
    return Totals(
        len(records),
        columns["state"].count("failed"),
        columns["state"].count("disconnected"),
        **{name: sum(columns[name]) for name in ("unpriced", *USAGE)},
        cost_usd=sum(filter(None, columns["cost_usd"]), Decimal(0)),
        durations=Counter([bucket_of(record.duration_ms) for record in records if record.state == "completed"]),
    )


def _add(span: str, hours: dict[tuple[datetime, tuple[Any, ...]], Totals]) -> None:
    sums: dict[tuple[datetime, tuple[Any, ...]], Totals] = defaultdict(Totals)
    for (hour, group), totals in hours.items():
        sums[start_of(span, hour), group].add(totals)
    near = Rollup.objects.filter(span=span, start__in={start for start, _ in sums})
    near = near.filter(Q(key__in={group[1] for _, group in sums}) | Q(key=None))
    stored = {(row.start, tuple(getattr(row, name) for name in GROUP)): row for row in near}
    rows = []
    for (start, group), totals in sums.items():
        row = stored.get((start, group)) or Rollup(span=span, start=start, **dict(zip(GROUP, group, strict=True)))
        totals.add(row)
        for name in TOTALS:
            setattr(row, name, getattr(totals, name))
        rows.append(row)
    Rollup.objects.bulk_create(rows, update_conflicts=True, unique_fields=["id"], update_fields=TOTALS)
