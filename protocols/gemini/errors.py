import math

from protocols.failure import Failure
from protocols.wire import Json, as_text, present

STATUSES = {
    401: "UNAUTHENTICATED",
    402: "FAILED_PRECONDITION",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
    529: "UNAVAILABLE",
}


def write_error(failure: Failure, request_id: str) -> Json:
    facts = present(request_id=request_id, param=failure.param) | failure.facts()
    metadata = {name: value if type(value) is str else as_text(value) for name, value in facts.items()}
    rpc = "type.googleapis.com/google.rpc"
    details: list[Json] = [
        {"@type": f"{rpc}.ErrorInfo", "reason": failure.code, "domain": "candor", "metadata": metadata}
    ]
    if failure.retry_after is not None:
        details.append({"@type": f"{rpc}.RetryInfo", "retryDelay": f"{math.ceil(failure.retry_after)}s"})
    status = STATUSES.get(failure.status, "INVALID_ARGUMENT" if failure.status < 500 else "INTERNAL")
    return {"error": {"code": failure.status, "message": failure.message, "status": status, "details": details}}
