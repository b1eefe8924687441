"""Writing records to the database, in batches that are safe to repeat."""

import logging
from datetime import UTC, datetime

from django.db import DataError, IntegrityError, connection, transaction

from accounts.batches import insert_new
from accounts.money import to_picodollars
from protocols.wire import Json, encode
from telemetry.models import Capture
from telemetry.models.records import USAGE, RequestRecord
from telemetry.record import Record

log = logging.getLogger(__name__)


def store(records: list[Record]) -> None:
    captures = [Capture(record_id=record.id, sealed=record.bodies) for record in records if record.bodies]
    Capture.objects.bulk_create(captures, batch_size=20, ignore_conflicts=True)
    zoned = connection.features.supports_timezones
    rows = [_row(record, zoned) for record in records]
    try:
        with transaction.atomic():
            insert_new(RequestRecord, rows)
    except (DataError, IntegrityError, ValueError, OverflowError):
        for row in rows:
            try:
                insert_new(RequestRecord, [row])
            except (DataError, IntegrityError, ValueError, OverflowError) as error:
                log.error("The record of request %s cannot be stored: %s", row["id"], type(error).__name__)


def _row(record: Record, zoned: bool) -> Json:
    details = record.details
    last = details.attempts[-1] if details.attempts else None
    used = [attempt.usage for attempt in details.attempts if attempt.usage]
    started = datetime.fromtimestamp(record.started, UTC)
    return {
        "id": record.id,
        "started_at": started if zoned else str(started.replace(tzinfo=None)),
        "tenant_id": record.tenant_id,
        "key_id": record.key_id,
        "key_prefix": record.key_prefix,
        "client_format": record.client_format,
        "operation": record.operation,
        "stream": record.stream,
        "state": record.state,
        "status": record.status,
        "error_code": details.error.code if details.error else "",
        "requested_model": _text(record.requested_model),
        "model": record.model,
        "deployment_id": last and last.deployment_id,
        "provider_format": last.format if last else "",
        "upstream_request_id": _text(last.upstream_request_id or "") if last else "",
        "conversation": record.conversation,
        "duration_ms": record.duration_ms,
        "first_token_ms": last and last.first_token_ms,
        **{name: sum([getattr(usage, name) for usage in used]) for name in USAGE},
        "usage_estimated": any(usage.estimated for usage in used),
        "cost_usd": None if (usd := record.cost_usd) is None else to_picodollars(usd),
        "unpriced": record.unpriced,
        "unreviewed": not record.plain,
        "details": encode(details).replace(b"\\u0000", b"\\ufffd").decode(),  # Postgres stores no NUL
    }


def _text(text: str) -> str:
    return text[:200].replace("\0", "\ufffd")
