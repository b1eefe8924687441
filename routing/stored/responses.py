import re

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone
from msgspec import Struct

from accounts.batches import delete_in_batches, insert_new
from protocols.failure import Failure
from protocols.formats import Format
from protocols.responses.item_ids import HELD_FIELDS, ids_in
from protocols.responses.items import identified
from protocols.wire import Json, without
from routing.catalog import Route, routes_of
from routing.models import Deployment, Provider
from routing.models.stored import Conversation, ConversationItem, OutputItem, StoredResponse
from routing.stored.content import MAX_HISTORY_BYTES, expiry, packed, too_long, unpacked

FINISHED = ("completed", "incomplete")
DELETED = "deleted"  # its content is gone here, but its provider has yet to delete it
BATCH = 500
RESPONSE_ID = re.compile(r"resp_[0-9a-f]{32}")
_OWN_ITEM_ID = re.compile(r"[a-z]+_([0-9a-f]{32})_i?\d+")
_TABLE = StoredResponse._meta.db_table
# Oldest last. It stops where a link is missing, or where the history has grown past the limit.
_CHAIN = f"""
WITH RECURSIVE chain AS (
    SELECT id, parent_id, 0 AS depth, CAST(length(items) AS bigint) AS size FROM {_TABLE} WHERE id = %s
    UNION ALL
    SELECT older.id, older.parent_id, depth + 1, size + length(older.items)
    FROM {_TABLE} older JOIN chain ON older.id = chain.parent_id WHERE size <= %s
)
SELECT turn.id, turn.parent_id, status, issuer, upstream_id, size, items
FROM chain JOIN {_TABLE} turn ON turn.id = chain.id
WHERE tenant_id = %s AND expires_at > %s ORDER BY depth
"""


class Turn(Struct):
    id: str
    input: list[Json]
    output: list[Json]
    issuer: str = ""
    upstream_id: str = ""

    def items(self) -> list[Json]:
        return [*identified(self.input, self.id.removeprefix("resp_")), *self.output]


def live(tenant_id: int) -> QuerySet[StoredResponse]:
    return StoredResponse.objects.filter(tenant_id=tenant_id, expires_at__gt=timezone.now())


def not_found() -> Failure:
    """The same for another tenant's ID as for one that never was."""
    return Failure(404, "response_not_found", "There is no response with that ID.")


def row_of(tenant_id: int, id: str, deleted_too: bool = False) -> StoredResponse:
    row = live(tenant_id).filter(pk=id).first() if RESPONSE_ID.fullmatch(id) else None
    if row is None or (row.status == DELETED and not deleted_too):
        raise not_found()
    return row


def response_of(row: StoredResponse) -> Json:
    head: Json = unpacked(row.head, row.tenant_id)
    return head | {"status": row.status, "output": unpacked(row.items, row.tenant_id)[1]}


def columns(tenant_id: int, response: Json, turn: Turn, parent_id: str) -> Json:
    return {
        "parent_id": parent_id,
        "status": response["status"],
        "issuer": turn.issuer,
        "upstream_id": turn.upstream_id[:200],
        "items": packed([turn.input, turn.output], tenant_id),
        "head": packed(without(response, "output"), tenant_id),
        "expires_at": expiry(),
    }


def save(tenant_id: int, response: Json, turn: Turn, parent_id: str) -> None:
    row: Json = {"id": turn.id, "tenant_id": tenant_id, "job": b""} | columns(tenant_id, response, turn, parent_id)
    insert_new(StoredResponse, [row | {"expires_at": connection.ops.adapt_datetimefield_value(row["expires_at"])}])
    index_output(turn)


def index_output(turn: Turn) -> None:
    ids = [id[:200] for id in ids_in(turn.output, HELD_FIELDS) if id.isprintable() and not _OWN_ITEM_ID.fullmatch(id)]
    insert_new(OutputItem, [{"response_id": turn.id, "item_id": id} for id in ids])


def chain(tenant_id: int, id: str, unfinished_too: bool = False) -> list[Turn] | None:
    """Every turn up to this one, oldest first, in one query. None unless all of them are there."""
    if not RESPONSE_ID.fullmatch(id):
        return None
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    with connection.cursor() as cursor:
        cursor.execute(_CHAIN, [id, MAX_HISTORY_BYTES, tenant_id, now])
        rows = cursor.fetchall()
    turns, wanted = [], id
    for turn_id, parent_id, status, issuer, upstream_id, size, items in rows:
        if turn_id != wanted or not (status in FINISHED or (unfinished_too and status != DELETED)):
            return None
        if size > MAX_HISTORY_BYTES:
            raise too_long()
        given, produced = unpacked(items, tenant_id)
        turns.append(Turn(turn_id, given, produced, issuer, upstream_id))
        wanted = parent_id
    return None if wanted else turns[::-1]


def find_items(tenant_id: int, ids: list[str]) -> dict[str, Json]:
    """Some providers repeat IDs. Then the latest response's item wins, over a conversation's too."""
    found: dict[str, Json] = {}
    ids = [id for id in ids if id.isprintable()]
    for start in range(0, len(ids), BATCH):
        batch = ids[start : start + BATCH]
        kept = ConversationItem.objects.filter(
            item_id__in=batch, conversation__tenant_id=tenant_id, conversation__expires_at__gt=timezone.now()
        ).order_by("pk")
        found |= {id: unpacked(content, tenant_id) for id, content in kept.values_list("item_id", "content")}
        owners = {f"resp_{match[1]}" for id in batch if (match := _OWN_ITEM_ID.fullmatch(id))}
        indexed = OutputItem.objects.filter(item_id__in=batch, response__tenant_id=tenant_id)
        owners.update(indexed.values_list("response_id", flat=True))
        turns = live(tenant_id).filter(pk__in=owners).exclude(status=DELETED).order_by("pk")
        for id, items in turns.values_list("pk", "items").iterator():
            given, produced = unpacked(items, tenant_id)
            found |= {item["id"]: item for item in Turn(id, given, produced).items() if item.get("id") in batch}
    return found


def issuers_of(tenant_id: int, ids: set[str]) -> list[tuple[str, str]]:
    """Each of these IDs that a provider gave an item of the tenant's stored responses, with its issuer."""
    wanted = [id for id in ids if id.isprintable()]
    items = OutputItem.objects.filter(response__tenant_id=tenant_id)
    return [
        pair
        for start in range(0, len(wanted), BATCH)
        for pair in items.filter(item_id__in=wanted[start : start + BATCH]).values_list("item_id", "response__issuer")
    ]


def erase(tenant_id: int, id: str) -> StoredResponse:
    """Removes the content. The row stays while the provider still holds the turn."""
    with transaction.atomic():
        row = row_of(tenant_id, id, deleted_too=True)
        if row.upstream_id:
            StoredResponse.objects.filter(pk=id).update(status=DELETED, items=b"", head=b"", job=b"", alive_until=None)
        else:
            forget(id)
    return row


def holder_of(row: StoredResponse) -> Route | None:
    """A route to the provider that holds the turn, whose deployment may since have been disabled or removed."""
    name, _, model = row.issuer.partition(f"/{Format.RESPONSES}/")
    provider = Provider.objects.filter(name=name).first()
    routes = routes_of(Deployment(provider=provider, upstream_model=model)) if provider else []
    return next((route for route in routes if route.issuer == row.issuer), None)


def forget(id: str) -> None:
    StoredResponse.objects.filter(pk=id).only("pk").delete()


def forget_expired() -> None:
    delete_in_batches(StoredResponse.objects.filter(expires_at__lte=timezone.now()), BATCH)
    delete_in_batches(Conversation.objects.filter(expires_at__lte=timezone.now()), 10)  # each takes its items along
