"""A provider may look an item up by its ID, so one that tenants share gets only IDs that it gave this tenant."""

from collections.abc import Collection
from hashlib import blake2s
from typing import Any

from protocols.responses.items import SELF_CONTAINED
from protocols.wire import Json

ID_FIELDS = ("id", "approval_request_id")
HELD_FIELDS = ("id", "container_id")  # by which an output item names what its provider holds


def ids_in(items: list[Json], fields: Collection[str] = ID_FIELDS + HELD_FIELDS) -> set[str]:
    return {id for item in items for name in fields if type(id := item.get(name)) is str}


def screened(items: list[Json], own: Collection[str], tenant_id: int) -> list[Json]:
    """Any other ID is left out, or, where the item must have one, gives way to one that names nothing."""
    return [
        _screened(item, own, tenant_id) if "id" in item or "approval_request_id" in item else item for item in items
    ]


def _screened(item: Json, own: Collection[str], tenant_id: int) -> Json:
    item = item.copy()
    if (item.get("type") or "message") in SELF_CONTAINED:
        if str(item.get("id")) not in own:
            item.pop("id", None)
        return item
    for name in ID_FIELDS:
        if item.get(name) is not None and str(item[name]) not in own:
            item[name] = _stand_in(item[name], tenant_id)
    return item


def _stand_in(id: Any, tenant_id: int) -> str:
    """The same each time, so that items still refer to each other and the prompt's cache holds."""
    prefix = str(id).partition("_")[0][:8]  # providers check it against the item's type
    return f"{prefix}_{blake2s(f'{tenant_id} {id}'.encode(), digest_size=24).hexdigest()}"
