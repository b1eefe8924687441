"""One request to a model endpoint: who makes it, in which protocol, and how to answer it."""

from collections.abc import Mapping

from msgspec import Struct, field

from accounts.callers import Caller
from gateway.process import Process
from gateway.serving.http import Http
from gateway.steps.delivery import Delivery
from protocols.failure import Failure
from protocols.formats import Format
from protocols.protocol import Protocol
from protocols.wire import Json
from telemetry.metrics import REFUSED_KEYS
from telemetry.record import new_id

KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")


def authenticate(process: Process, headers: Mapping[str, str], more: list[str] | None = None) -> Caller:
    """Some clients send a placeholder in one header and the key in another, so each is tried."""
    snapshot = process.snapshots.current
    given = [headers[name].rpartition(" ")[2] for name in KEY_HEADERS if name in headers] + (more or [])
    for secret in given:
        if caller := snapshot.caller(secret):
            return caller
    REFUSED_KEYS.labels("invalid" if any(given) else "missing").inc()
    if any(given):
        raise Failure(401, "invalid_api_key", "The API key is not valid. It may have been revoked, or have expired.")
    raise Failure(401, "missing_api_key", "No API key was given. Send one as `Authorization: Bearer KEY`.")


class Visit(Struct):
    process: Process
    http: Http
    client: Protocol
    id: str = field(default_factory=new_id)

    def caller(self) -> Caller:
        in_query = self.client.format is Format.GEMINI and b"key=" in self.http.scope["query_string"]
        caller = authenticate(self.process, self.http.headers, self.http.query.get("key") if in_query else None)
        self.http.intake.key_id = caller.key_id
        return caller

    async def answer(self, body: Json) -> None:
        await Delivery(self.http, self.client, self.id).send_whole(body)

    async def refuse(self, failure: Failure) -> None:
        await Delivery(self.http, self.client, self.id).send_failure(failure)
