"""Providers that have their own addresses, authentication or framing. A call is written as usual, then changed here."""

from collections.abc import Awaitable, Callable

from gateway.clouds import azure, bedrock, vertex
from gateway.clouds.call import Call, bearer
from gateway.clouds.identity import Identities
from routing.catalog import Route
from routing.presets import Access


async def _with_bearer(call: Call, route: Route, identities: Identities) -> None:
    bearer(call, route.api_key or "")


ADAPTERS: dict[Access, Callable[[Call, Route, Identities], Awaitable[None]]] = {
    "bearer": _with_bearer,
    "azure": azure.adapt,
    "bedrock": bedrock.adapt_runtime,
    "bedrock-mantle": bedrock.adapt_mantle,
    "vertex": vertex.adapt,
}
