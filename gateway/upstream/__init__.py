"""Calls to providers, over HTTP/1.1. Whatever goes wrong with one is raised as a Failure."""

import re
from collections.abc import Mapping
from functools import lru_cache

from yarl import URL

from gateway.clouds import ADAPTERS
from gateway.clouds.call import Call
from gateway.clouds.identity import Identities
from gateway.upstream.pool import Origin, Pool
from gateway.upstream.response import Response
from protocols.failure import Failure
from routing.catalog import Route
from telemetry.redaction import without_keys

__all__ = ["Response", "Upstream"]

USUAL_HEADERS = {"content-type": "application/json", "accept-encoding": "identity", "user-agent": "candor"}
_CONTROL = re.compile(r"[\x00-\x08\n-\x1f\x7f]")


class Upstream:
    def __init__(self) -> None:
        self._identities = Identities()
        self._pool = Pool()

    async def send(
        self, route: Route, path: str, headers: Mapping[str, str], body: bytes, method: str = "POST"
    ) -> Response:
        """Returns once the headers have come. The caller releases the response, as a `with` block does."""
        if route.api_key is None:
            raise Failure(502, "provider_misconfigured", "The provider's key was stored under another secret key.")
        if adapt := ADAPTERS.get(route.provider.defaults.access):
            call = Call(method, path, dict(headers), body)
            await adapt(call, route, self._identities)
            path, headers, body = call.path, call.headers, call.body
        origin, host, target = _parsed(route.base_url + path)
        fields = {"host": host, **USUAL_HEADERS, **headers, "content-length": str(len(body))}
        if _CONTROL.search("".join(fields.values())):
            raise Failure(502, "provider_misconfigured", "The provider's key holds a control character.")
        head = "\r\n".join([f"{method} {target} HTTP/1.1", *map(": ".join, fields.items()), "\r\n"])
        pool, deployment = self._pool, route.deployment
        connection = pool.take(origin) or await pool.connect(origin, deployment.connect_timeout)
        response = Response(connection, deployment.read_timeout)
        try:
            connection.transport.write(head.encode() + body)
            await response.begun()
        except BaseException:
            response.release()
            raise
        return response

    async def get(self, route: Route, path: str, headers: Mapping[str, str]) -> bytes:
        """A whole and successful reply."""
        try:
            with await self.send(route, path, headers, b"", "GET") as response:
                await response.raise_for_status()
                return await response.read_all()
        except Failure as failure:
            failure.message = without_keys(failure.message, route.api_key)
            raise

    def close(self) -> None:
        self._pool.close()


@lru_cache(maxsize=4096)
def _parsed(address: str) -> tuple[Origin, str, str]:
    url = URL(address)
    assert url.raw_host and url.port and url.host_port_subcomponent
    return Origin(url.raw_host, url.port, url.scheme == "https"), url.host_port_subcomponent, url.raw_path_qs
