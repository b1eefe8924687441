"""The endpoints of conversations."""

from collections.abc import Awaitable, Callable
from typing import Any

from accounts.callers import Caller
from accounts.database import query
from gateway.exchange import Body, Exchange, given
from gateway.responses.order import dereferenced, storage_forbidden
from gateway.serving.visit import Visit
from gateway.steps.order import Order
from protocols.failure import invalid
from protocols.request import Request
from protocols.responses.items import Page, identified
from protocols.responses.read_items import read_item
from protocols.wire import Json
from routing.stored import conversations

MAX_ITEMS_AT_ONCE = 20


class Writing(Exchange):
    """What adds to the tenant's storage counts as a request. Reading and deleting meet no limit."""

    operation = "store"

    def __init__(self, visit: Visit, fields: tuple[str, ...], write: Callable[[Caller, Json], Awaitable[Json]]) -> None:
        super().__init__(visit.process, Order(visit.caller(), visit.client, visit.http.headers), visit.http, visit.id)
        self._fields, self._write = fields, write

    async def serve(self, body: Json) -> Json:
        if not self.order.caller.allow_storage:
            raise storage_forbidden("conversation")
        for name in body.keys() - self._fields:
            raise invalid(name[:80], "is not a field of this request")
        await self.tab.open_free()
        return await self._write(self.order.caller, body)


async def create(visit: Visit) -> None:
    async def write(caller: Caller, body: Json) -> Json:
        metadata, items = _metadata(body.get("metadata")), await _items(body.get("items") or [], caller, visit.id)
        return await query(conversations.create, caller.tenant_id, conversations.new_id(), metadata, items)

    await Writing(visit, ("items", "metadata"), write).run(_body(visit))


async def retrieve(visit: Visit, id: str) -> None:
    await visit.answer(await query(conversations.show, visit.caller().tenant_id, id))


async def update(visit: Visit, id: str) -> None:
    async def write(caller: Caller, body: Json) -> Json:
        return await query(conversations.update, caller.tenant_id, id, _metadata(body.get("metadata")))

    await Writing(visit, ("metadata",), write).run(_body(visit))


async def delete(visit: Visit, id: str) -> None:
    await query(conversations.delete, visit.caller().tenant_id, id)
    await visit.answer({"id": id, "object": "conversation.deleted", "deleted": True})


async def add_items(visit: Visit, id: str) -> None:
    async def write(caller: Caller, body: Json) -> Json:
        items = await _items(body.get("items"), caller, visit.id)
        await query(conversations.append, caller.tenant_id, id, items)
        return Page(MAX_ITEMS_AT_ONCE).listing(items)

    await Writing(visit, ("items",), write).run(_body(visit))


async def list_items(visit: Visit, id: str) -> None:
    tenant_id, page = visit.caller().tenant_id, Page.asked(visit.http.query)
    await visit.answer(page.listing(await query(conversations.items_on, page, tenant_id, id)))


async def retrieve_item(visit: Visit, id: str, item_id: str) -> None:
    await visit.answer(await query(conversations.show_item, visit.caller().tenant_id, id, item_id))


async def delete_item(visit: Visit, id: str, item_id: str) -> None:
    await visit.answer(await query(conversations.delete_item, visit.caller().tenant_id, id, item_id))


def _body(visit: Visit) -> Body:
    bodiless = visit.http.headers.get("content-length", "0") == "0" and "transfer-encoding" not in visit.http.headers
    return given({}) if bodiless else visit.http.json


def _metadata(value: Any) -> Json:
    metadata = {} if value is None else value
    if type(metadata) is not dict or len(metadata) > 16:
        raise invalid("metadata", "must be an object of at most 16 entries")
    if any(len(name) > 64 or type(value) is not str or len(value) > 512 for name, value in metadata.items()):
        raise invalid("metadata", "takes names of at most 64 characters and strings of at most 512")
    return metadata


async def _items(value: Any, caller: Caller, owner: str) -> list[Json]:
    if type(value) is not list or len(value) > MAX_ITEMS_AT_ONCE:
        raise invalid("items", f"must be an array of at most {MAX_ITEMS_AT_ONCE} items")
    items = await dereferenced(value, caller, "items")
    for place, item in enumerate(items):
        read_item(item, f"items[{place}]", Request({}))
    return identified(items, owner)
