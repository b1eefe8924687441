"""Gemini and Claude on Vertex AI."""

from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from gateway.clouds.call import Call, bearer, versioned_fields
from gateway.clouds.identity import Identities
from protocols.formats import Format
from protocols.wire import decode, encode, without
from routing.catalog import Route

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


async def adapt(call: Call, route: Route, identities: Identities) -> None:
    publishers = f"projects/{route.provider.project}/locations/{route.provider.region}/publishers"
    if route.format is Format.MESSAGES:
        _for_claude(call, f"/v1/{publishers}/anthropic/models", route.deployment.upstream_model)
    else:
        _for_gemini(call, f"/v1beta1/{publishers}/google")
    key = route.api_key
    bearer(call, key if key and not key.startswith("{") else await identities.token(_open, route))


def _for_claude(call: Call, models: str, model: str) -> None:
    fields = versioned_fields(call, "vertex-2023-10-16")
    if call.path.endswith("/count_tokens"):
        call.path = f"{models}/count-tokens:rawPredict"
    else:
        streams = bytes(fields.get("stream", b"")) == b"true"
        call.path = f"{models}/{quote(model, safe='@')}:{'streamRawPredict' if streams else 'rawPredict'}"
        del fields["model"]
    call.body = encode(fields)


def _for_gemini(call: Call, publisher: str) -> None:
    call.path = publisher + call.path.removeprefix("/v1beta")
    if call.path.endswith(":countTokens"):
        request = decode(call.body)["generateContentRequest"]
        call.body = encode(without(request, "model", "toolConfig", "safetySettings"))


def _open(key: str) -> Callable[[], str]:
    """The key is a service account's JSON. With none, the machine's default credentials serve."""
    import google.auth
    from google.auth.transport.requests import Request
    from google.oauth2.service_account import Credentials

    account: Any = (
        Credentials.from_service_account_info(decode(key.encode()), scopes=SCOPES)
        if key
        else google.auth.default(SCOPES)[0]
    )

    def token() -> str:
        if not account.valid:
            account.refresh(Request())
        return str(account.token)

    return token
