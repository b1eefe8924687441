import re
from secrets import token_hex

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from protocols.failure import Failure, invalid
from protocols.responses.items import Page
from protocols.wire import Json
from routing.models.stored import Conversation, ConversationItem
from routing.stored.content import MAX_HISTORY_BYTES, expiry, packed, too_long, unpacked

_ID = re.compile(r"conv_[0-9a-f]{32}")


def new_id() -> str:
    return f"conv_{token_hex(16)}"


def _found(tenant_id: int, id: str) -> Conversation:
    live = Conversation.objects.filter(tenant_id=tenant_id, expires_at__gt=timezone.now())
    conversation = live.filter(pk=id).first() if _ID.fullmatch(id) else None
    if conversation is None:
        raise Failure(404, "conversation_not_found", "There is no conversation with that ID.", "conversation")
    return conversation


def _shown(conversation: Conversation) -> Json:
    metadata, created = unpacked(conversation.metadata, conversation.tenant_id), conversation.created_at.timestamp()
    return {"id": conversation.id, "object": "conversation", "created_at": int(created), "metadata": metadata}


@transaction.atomic
def create(tenant_id: int, id: str, metadata: Json, items: list[Json]) -> Json:
    defaults = {"metadata": packed(metadata, tenant_id), "expires_at": expiry()}
    conversation, _ = Conversation.objects.get_or_create(id=id, tenant_id=tenant_id, defaults=defaults)
    append(tenant_id, id, items)
    return _shown(conversation)


def show(tenant_id: int, id: str) -> Json:
    return _shown(_found(tenant_id, id))


def update(tenant_id: int, id: str, metadata: Json) -> Json:
    Conversation.objects.filter(pk=_found(tenant_id, id).pk).update(metadata=packed(metadata, tenant_id))
    return show(tenant_id, id)


def delete(tenant_id: int, id: str) -> None:
    _found(tenant_id, id).delete()


@transaction.atomic
def append(tenant_id: int, id: str, items: list[Json]) -> None:
    """Every item has an ID. Using a conversation renews its lifetime."""
    conversation = _found(tenant_id, id)
    rows = [
        ConversationItem(conversation=conversation, item_id=_indexed(item), content=packed(item, tenant_id))
        for item in items
    ]
    size = sum(len(row.content) for row in rows)
    if conversation.size + size > MAX_HISTORY_BYTES:
        raise too_long()
    # This also locks the row, so that two turns' items do not interleave.
    Conversation.objects.filter(pk=id).update(size=F("size") + size, expires_at=expiry())
    ConversationItem.objects.bulk_create(rows)


def _indexed(item: Json) -> str:
    return str(item["id"])[:200].replace("\0", "")  # Postgres takes no NUL in text


def all_items(tenant_id: int, id: str) -> list[Json]:
    contents = _found(tenant_id, id).items.order_by("pk").values_list("content", flat=True)
    return [unpacked(content, tenant_id) for content in contents]


def items_on(page: Page, tenant_id: int, id: str) -> list[Json]:
    """One more than the page holds, if there is one."""
    conversation = _found(tenant_id, id)
    rows = conversation.items.order_by("pk" if page.ascending else "-pk")
    if page.after:
        last = rows.filter(item_id=page.after).values_list("pk", flat=True).last()
        if last is None:
            raise invalid("after", "names no item of this list")
        rows = rows.filter(pk__gt=last) if page.ascending else rows.filter(pk__lt=last)
    return [unpacked(row.content, tenant_id) for row in rows[: page.limit + 1]]


def _item(tenant_id: int, id: str, item_id: str) -> ConversationItem:
    items = _found(tenant_id, id).items
    row = items.filter(item_id=item_id).first() if item_id.isprintable() else None
    if row is None:
        raise Failure(404, "item_not_found", "The conversation has no item with that ID.")
    return row


def show_item(tenant_id: int, id: str, item_id: str) -> Json:
    item: Json = unpacked(_item(tenant_id, id, item_id).content, tenant_id)
    return item


@transaction.atomic
def delete_item(tenant_id: int, id: str, item_id: str) -> Json:
    row = _item(tenant_id, id, item_id)
    if row.delete()[0]:
        Conversation.objects.filter(pk=id).update(size=F("size") - len(row.content))
    return show(tenant_id, id)
