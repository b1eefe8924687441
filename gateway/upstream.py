"""Calls to providers. The HTTP client's errors become failures here, and nowhere else."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import lru_cache

import aiohttp
from yarl import URL

from gateway.clouds import ADAPTERS, bedrock
from gateway.clouds.call import Call
from gateway.clouds.identity import Identities
from protocols.failure import Failure, bad_reply
from protocols.provider_errors import read_error_body
from routing.catalog import Route
from telemetry.redaction import without_keys

MAX_REPLY_BYTES = 64 * 2**20
MAX_STREAM_BYTES = 128 * 2**20  # an event takes some 300 bytes for each token
MAX_ERROR_BYTES = 64_000
BUFFERED_BYTES = 2**16  # so much of a request is sent without waiting for the provider to read it
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, aiohttp.http.HttpProcessingError)
UNREACHABLE = {  # the narrowest first
    aiohttp.ClientConnectorDNSError: "its host name was not found. Check its base URL",
    aiohttp.ClientConnectorCertificateError: "its certificate is not trusted. Renew it, or set SSL_CERT_FILE",
    aiohttp.ClientSSLError: "TLS failed. Check whether its base URL should begin with http://",
    aiohttp.ClientConnectorError: "the connection failed. Check its base URL, and that it is running",
    aiohttp.ConnectionTimeoutError: "connecting took too long. Check its base URL and the network",
}
REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
Response = aiohttp.ClientResponse


class Upstream:
    def __init__(self) -> None:
        self._identities = Identities()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=30),
            cookie_jar=aiohttp.DummyCookieJar(),  # a cookie would carry one tenant's trace into another's call
            headers={"content-type": "application/json", "accept-encoding": "identity", "user-agent": "candor"},
        )

    async def send(
        self, route: Route, path: str, headers: Mapping[str, str], body: bytes, method: str = "POST"
    ) -> Response:
        """Raises one of NETWORK_ERRORS. The caller closes or releases the response."""
        if route.api_key is None:
            raise Failure(502, "provider_misconfigured", "The provider's key was stored under another secret key.")
        if adapt := ADAPTERS.get(route.provider.defaults.access):
            call = Call(method, path, dict(headers), body)
            await adapt(call, route, self._identities)
            path, headers, body = call.path, call.headers, call.body
        url = _url(route.base_url + path)
        connect, read = route.deployment.connect_timeout, route.deployment.read_timeout
        sending = self._session.request(
            method, url, headers=headers, data=body, timeout=_timeout(connect, read), allow_redirects=False
        )
        if len(body) <= BUFFERED_BYTES:
            return await sending
        async with asyncio.timeout(connect + read):  # aiohttp's own clock starts only once the body has been sent
            return await sending

    async def get(self, route: Route, path: str, headers: Mapping[str, str]) -> bytes:
        """A whole and successful reply. Raises Failure."""
        try:
            async with await self.send(route, path, headers, b"", "GET") as response:
                await raise_for_status(response)
                return await read_all(response)
        except NETWORK_ERRORS as error:
            raise failure_of(error) from None
        except Failure as failure:
            failure.message = without_keys(failure.message, route.api_key)
            raise

    async def close(self) -> None:
        await self._session.close()


async def raise_for_status(response: Response) -> None:
    if response.status != 200:
        raise read_error_body(response.status, await read_start(response, MAX_ERROR_BYTES), response.headers)


def event_reader(response: Response) -> Callable[[], Awaitable[bytes]]:
    """Reads the next piece of a stream, as server-sent events. It is empty at the end."""
    read = response.content.readany
    return bedrock.as_server_sent_events(read) if response.headers.get("content-type") == bedrock.EVENT_STREAM else read


async def read_start(response: Response, limit: int) -> bytes:
    pieces, size = [], 0
    while size <= limit and not response.content.at_eof():
        pieces.append(await response.content.readany())
        size += len(pieces[-1])
    return b"".join(pieces)


async def read_all(response: Response) -> bytes:
    data = await read_start(response, MAX_REPLY_BYTES)
    if len(data) > MAX_REPLY_BYTES:
        raise too_long()
    return data


def request_id(response: Response) -> str | None:
    found = next(filter(None, map(response.headers.get, REQUEST_ID_HEADERS)), None)
    return found and found[:200].encode("ascii", "replace").decode()


def too_long(limit: int = MAX_REPLY_BYTES) -> Failure:
    return bad_reply(f"The provider's reply is longer than {limit // 2**20} MB.")


def failure_of(error: Exception) -> Failure:
    """Names no address: only operators may know where providers are."""
    if isinstance(error, tuple(UNREACHABLE)):
        reason = next(reason for kind, reason in UNREACHABLE.items() if isinstance(error, kind))
        return bad_reply(f"The provider cannot be reached: {reason}.", "provider_unreachable")
    if isinstance(error, TimeoutError):
        return Failure(504, "provider_timeout", "The provider was silent for too long.", retryable=True)
    return bad_reply(f"The connection to the provider broke ({type(error).__name__}).", "stream_cut")


@lru_cache(maxsize=4096)
def _url(text: str) -> URL:
    return URL(text)


@lru_cache(maxsize=256)
def _timeout(connect: float, read: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=connect, sock_read=read)  # `sock_connect` would leave out the name's look-up
