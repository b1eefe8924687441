"""A call to a provider, as its request's record notes it."""

import time
from collections.abc import Iterable

from protocols.failure import Failure
from protocols.request import Request
from routing.catalog import Route
from telemetry.record import Attempt, Error
from telemetry.redaction import without_keys, without_quotations


def milliseconds_since(arrived: float) -> float:
    return int((time.monotonic() - arrived) * 100_000) / 100


def new_attempt(model: str, route: Route, arrived: float) -> Attempt:
    deployment, now = route.deployment, milliseconds_since(arrived)
    return Attempt(model, route.provider.name, deployment.upstream_model, route.format, deployment.id, now)


def redact(failure: Failure, route: Route, request: Request, replied: Iterable[str] = ()) -> Error:
    """Takes keys out of what the client is told. Returns what may be kept, which lacks quotations too."""
    failure.message = without_keys(failure.message, route.api_key)
    message = without_quotations(failure.message, request, replied)
    return Error(failure.code, message, failure.param, failure.provider_type, failure.provider_code)


def worked_on(attempt: Attempt, streamed: bool = False) -> bool:
    """Whether the provider may bill a call whose reply has shown nothing. It may if the call was given up."""
    if attempt.error is None or attempt.error.code == "provider_timeout":
        return attempt.status in (None, 200)
    # An unstreamed reply is complete before its first byte is sent.
    return attempt.status == 200 and attempt.error.code == "stream_cut" and not streamed
