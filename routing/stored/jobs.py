"""A background response's way: queued, in progress, then one final status. Each step is one conditional update."""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from protocols.failure import Failure, invalid
from protocols.wire import Json
from routing.models.stored import StoredResponse
from routing.stored import responses
from routing.stored.content import packed, unpacked
from routing.stored.responses import Turn

MAX_PENDING = 1000  # for one tenant
SILENCE = timedelta(seconds=15)
DIED = {"code": "server_error", "type": "job_lost", "message": "The process that ran this response has stopped."}


def enqueue(tenant_id: int, response: Json, turn: Turn, parent_id: str, job: Json, patience: timedelta) -> None:
    if StoredResponse.objects.filter(tenant_id=tenant_id, alive_until__isnull=False).count() >= MAX_PENDING:
        message = f"This tenant already has {MAX_PENDING} background responses that have not finished."
        raise Failure(429, "rate_limit_exceeded", message, retryable=True, retry_after=5)
    waiting = {"job": packed(job, tenant_id), "alive_until": timezone.now() + patience}
    row = StoredResponse(turn.id, tenant_id, **responses.columns(tenant_id, response, turn, parent_id), **waiting)
    StoredResponse.objects.bulk_create([row], ignore_conflicts=True)


def _with_status(id: str, *statuses: str) -> QuerySet[StoredResponse]:
    return StoredResponse.objects.filter(pk=id, status__in=statuses)


def claim(id: str) -> Json | None:
    """Gives the job to exactly one caller, however often its message is delivered."""
    row = _with_status(id, "queued").first()
    if row is None or not _with_status(id, "queued").update(
        status="in_progress", job=b"", alive_until=timezone.now() + SILENCE
    ):
        return None
    job: Json = unpacked(row.job, row.tenant_id)
    return job


def report_alive(id: str) -> bool:
    """False once the response has been cancelled, deleted or given up."""
    return bool(_with_status(id, "in_progress").update(alive_until=timezone.now() + SILENCE))


@transaction.atomic
def complete(tenant_id: int, response: Json, turn: Turn, parent_id: str) -> bool:
    columns = responses.columns(tenant_id, response, turn, parent_id)
    if not _with_status(turn.id, "in_progress").update(**columns, alive_until=None):
        return False
    responses.index_output(turn)
    return True


def fail(id: str, error: Json, silent_only: bool = False) -> None:
    pending = _with_status(id, "queued", "in_progress")
    pending = pending.filter(alive_until__lt=timezone.now()) if silent_only else pending
    if row := pending.first():
        head = packed(unpacked(row.head, row.tenant_id) | {"error": error}, row.tenant_id)
        pending.update(status="failed", head=head, job=b"", alive_until=None)


def current(tenant_id: int, id: str) -> Json:
    row = responses.row_of(tenant_id, id)
    if row.alive_until and row.alive_until < timezone.now():
        fail(id, DIED, silent_only=True)
        row = responses.row_of(tenant_id, id)
    return responses.response_of(row)


def cancel(tenant_id: int, id: str) -> Json:
    if not current(tenant_id, id).get("background"):
        raise invalid("response_id", "names a response that did not run in the background, so it cannot be cancelled")
    _with_status(id, "queued", "in_progress").update(status="cancelled", job=b"", alive_until=None)
    return current(tenant_id, id)


def fail_the_dead() -> None:
    dead = StoredResponse.objects.filter(alive_until__isnull=False, alive_until__lt=timezone.now())
    for id in dead.values_list("pk", flat=True)[: responses.BATCH]:
        fail(id, DIED, silent_only=True)
