"""What each finished request tells Prometheus and the log. No label holds a caller's text, so series are few."""

import logging
import os
from functools import cache
from typing import Any

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from telemetry.record import Record

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # `serve` sets it for its workers
SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)

REQUESTS = Counter("candor_requests", "Finished requests.", ["model", "client_format", "state", "status"])
ATTEMPTS = Counter("candor_attempts", "Calls to providers, by the error if any.", ["provider", "error"])
TOKENS = Counter("candor_tokens", "Tokens that providers counted.", ["model", "direction"])
LOSSES = Counter("candor_losses", "Declared losses.", ["model", "effect"])
REFUSED_KEYS = Counter("candor_refused_keys", "Requests refused for their key. They leave no record.", ["reason"])
DURATION = Histogram("candor_request_seconds", "From arrival to the last byte.", ["model"], buckets=SECONDS)
FIRST_TOKEN = Histogram("candor_first_token_seconds", "From arrival to the first token.", ["model"], buckets=SECONDS)

log = logging.getLogger("candor.requests")


@cache  # several times quicker than `labels`
def _series(metric: Counter | Histogram, *labels: object) -> Any:
    return metric.labels(*labels)


def observe(record: Record) -> None:
    model, details = record.model, record.details
    _series(REQUESTS, model, record.client_format, record.state, record.status).inc()
    _series(DURATION, model).observe(record.duration_ms / 1000)
    for attempt in details.attempts:
        _series(ATTEMPTS, attempt.provider, attempt.error.code if attempt.error else "").inc()
        if attempt.first_token_ms is not None:
            _series(FIRST_TOKEN, attempt.model).observe(attempt.first_token_ms / 1000)
        if usage := attempt.usage:
            _series(TOKENS, attempt.model, "input").inc(max(usage.input_tokens, 0))
            _series(TOKENS, attempt.model, "output").inc(max(usage.output_tokens, 0))
    for loss in details.losses:
        _series(LOSSES, model, loss.effect).inc()
    _log(record)


def _log(record: Record) -> None:
    broke = record.state == "failed" and not 400 <= record.status < 500
    level = logging.WARNING if broke else logging.INFO
    if log.isEnabledFor(level):
        names = ("tenant_id", "key_prefix", "model", "client_format", "status", "duration_ms")
        error = record.details.error
        fields = {name: getattr(record, name) for name in names} | {"error": error and error.code}
        log.log(level, "Request %s.", record.state, extra={"fields": fields})


def exposition() -> bytes:
    """The sums over this server's workers, dead ones included."""
    if SHARED_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
