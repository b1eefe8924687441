"""The endpoints of conversations."""

from typing import Any

from accounts.callers import Caller
from accounts.database import query
from gateway.responses.order import dereferenced, storage_forbidden
from gateway.serving.visit import Visit
from protocols.failure import invalid
from protocols.request import Request
from protocols.responses.items import Page, identified
from protocols.responses.read_items import read_item
from protocols.wire import Json
from routing.stored import conversations

MAX_ITEMS_AT_ONCE = 20


async def create(visit: Visit) -> None:
    caller = _storing(visit)
    body = await _body(visit, "items", "metadata")
    metadata, items = _metadata(body.get("metadata")), await _items(body.get("items") or [], caller, visit.id)
    await visit.answer(await query(conversations.create, caller.tenant_id, conversations.new_id(), metadata, items))


async def retrieve(visit: Visit, id: str) -> None:
    await visit.answer(await query(conversations.show, visit.caller().tenant_id, id))


async def update(visit: Visit, id: str) -> None:
    caller = _storing(visit)
    metadata = _metadata((await _body(visit, "metadata")).get("metadata"))
    await visit.answer(await query(conversations.update, caller.tenant_id, id, metadata))


async def delete(visit: Visit, id: str) -> None:
    await query(conversations.delete, visit.caller().tenant_id, id)
    await visit.answer({"id": id, "object": "conversation.deleted", "deleted": True})


async def add_items(visit: Visit, id: str) -> None:
    caller = _storing(visit)
    items = await _items((await _body(visit, "items")).get("items"), caller, visit.id)
    await query(conversations.append, caller.tenant_id, id, items)
    await visit.answer(Page(MAX_ITEMS_AT_ONCE).listing(items))


async def list_items(visit: Visit, id: str) -> None:
    tenant_id, page = visit.caller().tenant_id, Page.asked(visit.http.query)
    await visit.answer(page.listing(await query(conversations.items_on, page, tenant_id, id)))


async def retrieve_item(visit: Visit, id: str, item_id: str) -> None:
    await visit.answer(await query(conversations.show_item, visit.caller().tenant_id, id, item_id))


async def delete_item(visit: Visit, id: str, item_id: str) -> None:
    await visit.answer(await query(conversations.delete_item, visit.caller().tenant_id, id, item_id))


def _storing(visit: Visit) -> Caller:
    caller = visit.caller()
    if not caller.allow_storage:
        raise storage_forbidden("conversation")
    return caller


async def _body(visit: Visit, *known: str) -> Json:
    bodiless = visit.http.headers.get("content-length", "0") == "0" and "transfer-encoding" not in visit.http.headers
    body = {} if bodiless else await visit.http.json()
    for name in body.keys() - known:
        raise invalid(name[:80], "is not a field of this request")
    return body


def _metadata(given: Any) -> Json:
    metadata = {} if given is None else given
    if type(metadata) is not dict or len(metadata) > 16:
        raise invalid("metadata", "must be an object of at most 16 entries")
    if any(len(name) > 64 or type(value) is not str or len(value) > 512 for name, value in metadata.items()):
        raise invalid("metadata", "takes names of at most 64 characters and strings of at most 512")
    return metadata


async def _items(given: Any, caller: Caller, owner: str) -> list[Json]:
    if type(given) is not list or len(given) > MAX_ITEMS_AT_ONCE:
        raise invalid("items", f"must be an array of at most {MAX_ITEMS_AT_ONCE} items")
    items = await dereferenced(given, caller, "items")
    for place, item in enumerate(items):
        read_item(item, f"items[{place}]", Request({}))
    return identified(items, owner)
