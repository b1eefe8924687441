import re

from protocols.failure import Failure
from protocols.wire import Json, present

TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def write_error(failure: Failure, request_id: str) -> Json:
    kind = TYPES.get(failure.status, "invalid_request_error" if failure.status < 500 else "api_error")
    message = failure.message
    # Claude Code compacts on these words.
    if failure.code == "context_length_exceeded" and not re.match("prompt is too long", message):
        message = f"prompt is too long: {message}"
    details = present(error_code=failure.code, param=failure.param) | failure.facts()
    return {"type": "error", "error": {"type": kind, "message": message, "details": details}, "request_id": request_id}
