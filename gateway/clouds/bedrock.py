"""Amazon Bedrock: Claude on its runtime, and the protocols' own paths on Mantle."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from gateway.clouds.call import Call, bearer, versioned_fields
from gateway.clouds.identity import Identities, missing_extra
from protocols.failure import bad_reply
from protocols.fit.headers import BETAS, flags_of
from protocols.sse import data_frame
from protocols.wire import Json, decode, encode
from routing.catalog import Route

EVENT_STREAM = "application/vnd.amazon.eventstream"
ERROR_TYPES = {
    "throttlingException": "rate_limit_error",
    "validationException": "invalid_request_error",
    "serviceUnavailableException": "overloaded_error",
    "modelTimeoutException": "timeout_error",
}


async def adapt_runtime(call: Call, route: Route, identities: Identities) -> None:
    fields = versioned_fields(call, "bedrock-2023-05-31")
    del fields["model"]
    if betas := flags_of(call.headers.pop(BETAS, "")):
        fields["anthropic_beta"] = betas
    action = "invoke-with-response-stream" if bytes(fields.pop("stream", b"")) == b"true" else "invoke"
    call.body = encode(fields)
    if call.path.endswith("/count_tokens"):
        action, call.body = "count-tokens", encode(_to_count(decode(call.body)))
    call.path = f"/model/{quote(route.deployment.upstream_model, safe=':')}/{action}"
    await _authenticate(call, route, identities, "bedrock")


async def adapt_mantle(call: Call, route: Route, identities: Identities) -> None:
    await _authenticate(call, route, identities, "bedrock-mantle")


def _to_count(body: Json) -> Json:
    """Bedrock counts only a request that it could run."""
    limit = max(1024, (body.get("thinking") or {}).get("budget_tokens", 0) + 1)
    return {"input": {"invokeModel": {"body": b64encode(encode({"max_tokens": limit} | body)).decode()}}}


async def _authenticate(call: Call, route: Route, identities: Identities, service: str) -> None:
    bearer(call, route.api_key or "")
    if route.api_key:
        return
    # A signature names its host and gives the secret to nobody, so it may go to any address.
    credentials = await identities.credentials(_open, route)
    from botocore.auth import SigV4Auth
    from botocore.awsrequest import AWSRequest

    request = AWSRequest(call.method, route.base_url + call.path, call.headers, call.body)
    SigV4Auth(credentials, service, route.provider.region).add_auth(request)
    call.headers = {name.lower(): value for name, value in request.headers.items()}


def _open(key: str) -> Callable[[], Any]:
    from botocore.exceptions import NoCredentialsError
    from botocore.session import Session

    if (credentials := Session().get_credentials()) is None:
        raise NoCredentialsError
    frozen: Callable[[], Any] = credentials.get_frozen_credentials
    return frozen


def as_server_sent_events(take: Callable[[bytes], bool]) -> Callable[[bytes], bool]:
    try:
        from botocore.eventstream import EventStreamBuffer, ParserError
    except ImportError:
        raise missing_extra("bedrock") from None
    buffer = EventStreamBuffer()

    def take_framed(piece: bytes) -> bool:
        buffer.add_data(piece)
        try:
            events = b"".join([_event(message.headers, message.payload) for message in buffer])
        except (ParserError, ValueError, LookupError, TypeError, AttributeError):
            raise bad_reply("The provider's event stream cannot be read.") from None
        return take(events)

    return take_framed


def _event(headers: dict[str, str], payload: bytes) -> bytes:
    if headers[":message-type"] == "event":
        return data_frame(decode(b64decode(decode(payload)["bytes"]))) if headers[":event-type"] == "chunk" else b""
    name = headers.get(":exception-type") or headers[":error-code"]
    message = headers.get(":error-message") or decode(payload).get("message")
    error = {"type": ERROR_TYPES.get(name, "api_error"), "code": name, "message": message}
    return data_frame({"type": "error", "error": error})
