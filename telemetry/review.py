"""The job that stores records' findings and losses, for filters and the dashboard. Each is counted once."""

import logging
import time
from collections import Counter

from django.db import transaction
from django.db.models import F

from accounts.batches import RUN_SECONDS, delete_in_batches, insert_new
from telemetry.findings import findings_of
from telemetry.findings.case import Case, cases_of
from telemetry.models import Mark, MarkCount, RequestRecord
from telemetry.record import first_id_at
from telemetry.usage import start_of

BATCH = 200

log = logging.getLogger(__name__)
Label = tuple[RequestRecord, str, str]  # with a mark's kind and name


def review() -> None:
    deadline = time.monotonic() + RUN_SECONDS
    while time.monotonic() < deadline:
        records = list(RequestRecord.objects.filter(unreviewed=True).order_by("pk")[:BATCH])
        cases = cases_of(records)
        labels = {case.record.pk: _labels(case) for case in cases}
        for case in cases:
            case.release()
        if not labels or _store(labels) < BATCH:
            return


def forget_orphans() -> None:
    """Marks go once retention has taken their records. Their counts stay, like the roll-ups."""
    oldest = RequestRecord.objects.values_list("pk", flat=True).order_by("pk").first()
    delete_in_batches(Mark.objects.filter(record__lt=oldest or first_id_at(time.time() - 60)))


def _labels(case: Case) -> list[Label]:
    try:
        codes = [finding.code for finding in findings_of(case)]
    except Exception:
        log.exception("A rule failed on request %s.", case.record.pk)  # and must not hold up the others
        codes = []
    labels: list[Label] = [(case.record, Mark.Kind.FINDING, code) for code in codes]
    labels += [(case.record, Mark.Kind.LOSS, f"{loss.field}={loss.effect}") for loss in case.details.losses]
    ids = filter(None, [attempt.upstream_request_id for attempt in case.details.attempts[:-1]])
    labels += [(case.record, Mark.Kind.ATTEMPT, f"id:{id}") for id in ids]
    # Only now is it known that the turn before was left unanswered.
    return labels + (_labels(case.previous) if "result_missing" in codes and case.previous else [])


@transaction.atomic
def _store(labels: dict[str, list[Label]]) -> int:
    """Records that another job holds are left for the next run. Returns how many were taken."""
    free = RequestRecord.objects.filter(pk__in=list(labels), unreviewed=True).select_for_update(skip_locked=True)
    taken = list(free.values_list("pk", flat=True))
    found = {label for id in taken for label in labels[id]}
    known = set(Mark.objects.filter(record__in={record.pk for record, _, _ in found}).values_list("record", "name"))
    new = [(record, kind, name) for record, kind, name in found if (record.pk, name) not in known]
    insert_new(Mark, [{"record_id": r.pk, "tenant_id": r.tenant_id, "kind": kind, "name": n} for r, kind, n in new])
    counts = Counter(
        (start_of("hour", record.started_at), record.tenant_id, kind, name)
        for record, kind, name in new
        if kind != Mark.Kind.ATTEMPT
    )
    for (hour, tenant_id, kind, name), count in sorted(counts.items()):
        row = {"hour": hour, "tenant_id": tenant_id, "kind": kind, "name": name}
        if not MarkCount.objects.filter(**row).update(requests=F("requests") + count):
            MarkCount.objects.create(**row, requests=count)
    RequestRecord.objects.filter(pk__in=taken).update(unreviewed=False)
    return len(taken)
