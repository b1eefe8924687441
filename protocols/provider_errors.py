"""A provider's error, in whatever envelope it came. Compatible servers rarely use their protocol's own."""

import re
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from protocols.failure import Failure
from protocols.wire import Json, decode

MAX_MESSAGE_LENGTH = 2000
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceeds the context window|prompt (is )?too long|input token count.*exceeds"
    r"|input is too long|reduce the length of the messages|too large for model with|maximum prompt length is"
    r"|maximum context length is|longer than the model's context length|exceeded model token limit"
    r"|range of input length|context window exceeds limit|greater than the context length"
    r"|exceeds the available context size",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API[_ ]key[_ ](not valid|invalid|expired)|credit balance is too low", re.IGNORECASE)
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|spend_limit")
# An error inside a stream has no status of its own.
_STATUS_BY_WORD = {
    "rate_limit": 429,
    "slow_down": 429,
    "overloaded": 503,
    "invalid_request": 400,
    "invalid_prompt": 400,
    "context_length": 400,
    "timeout": 504,
    "server_error": 502,
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "request_too_large": 413,
    # The caller's own doing, which must not cool a deployment.
    **dict.fromkeys(("image", "policy", "content_filter", "data_residency"), 400),
}


def read_error_body(status: int, data: bytes, headers: Mapping[str, str]) -> Failure:
    try:
        body = decode(data)
    except ValueError:
        body = " ".join(re.sub(r"<[^<>]*>", " ", data[:4000].decode(errors="replace")).split())
    failure = read_error(body, status)
    if (seconds := _wait_asked(headers)) is not None:
        failure.retry_after = min(max(0, seconds), 86400)
    if headers.get("x-should-retry") == "false":
        failure.retryable = False
    return failure


def _wait_asked(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return float(headers[name]) / per_second
    with suppress(KeyError, ValueError, TypeError, OverflowError):  # a date, by the provider's own clock
        return (parsedate_to_datetime(headers["retry-after"]) - parsedate_to_datetime(headers["date"])).total_seconds()
    return None


def read_error(body: Any, status: int | None = None) -> Failure:
    error = _unwrapped(body)
    message = str(error.get("message") or error.get("detail") or "The provider gave no reason.")[:MAX_MESSAGE_LENGTH]
    details = error.get("details")
    kind = error.get("type") or error.get("status")
    code = error.get("code") or (details.get("error_code") if type(details) is dict else None)
    labels = f"{kind} {code}"
    if status is None:
        by_word = next((known for word, known in _STATUS_BY_WORD.items() if word in labels), 502)
        status = code if type(code) is int and 400 <= code < 600 else by_word
    failure = _classified(status, message, labels)
    failure.provider_type = str(kind)[:100] if kind else None
    failure.provider_code = str(code)[:100] if code else None
    failure.param = error["param"][:200] if type(error.get("param")) is str else None
    for detail in details if type(details) is list else ():
        with suppress(TypeError, KeyError, ValueError, AttributeError):
            failure.retry_after = min(max(0, float(detail["retryDelay"].removesuffix("s"))), 86400)
    return failure


def _unwrapped(body: Any) -> Json:
    if type(body) is list and body:
        body = body[0]
    if type(body) is not dict:
        return {"message": body}
    inner = body.get("error")
    return inner if type(inner) is dict else {"message": inner, **body}


def _classified(status: int, message: str, labels: str) -> Failure:
    if status in (401, 402, 403) or _BAD_KEY.search(message) or _NO_CREDIT.search(labels):
        return Failure(502, "provider_refused_key", f"The provider refused the gateway's account: {message}")
    if status == 429:
        return Failure(429, "rate_limit_exceeded", message, retryable=True)
    if _OVERFLOW.search(f"{labels} {message}"):
        return Failure(400, "context_length_exceeded", message)
    if status in (404, 405) or status < 400:
        cure = "Check its base URL, which usually ends in /v1, and its name for the model."
        return Failure(502, "provider_misconfigured", f"The provider answered {status}: {message.rstrip('.')}. {cure}")
    if status < 500 and status not in (408, 409):
        return Failure(status, "provider_rejected_request", message)
    return Failure(status, "provider_overloaded" if status in (503, 529) else "provider_error", message, retryable=True)
