"""Items at rest: naming them, listing them, and sending them again."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from protocols.failure import invalid
from protocols.fields import one_of
from protocols.wire import Json, without

PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc", "compaction": "cmp"}
# These hold all that they say, so they need no ID.
SELF_CONTAINED = (
    *PREFIXES,
    "function_call_output",
    "custom_tool_call_output",
    "tool_search_output",
    "additional_tools",
)


def as_items(given: Any) -> list[Any]:
    return [{"type": "message", "role": "user", "content": given}] if type(given) is str else given or []


def reference_in(item: Any) -> str | None:
    if type(item) is dict and (
        item.get("type") == "item_reference" or ("role" not in item and item.get("type") is None)
    ):
        return item["id"] if type(item.get("id")) is str else None
    return None


def identified(items: list[Json], owner: str) -> list[Json]:
    """Input items in the full form that lists show."""
    return [_identified(item, f"{owner}_i{index}") for index, item in enumerate(items)]


def _identified(item: Json, name: str) -> Json:
    kind = item.get("type") or "message"
    full = item | {"type": kind, "id": item.get("id") or f"{PREFIXES.get(kind, 'item')}_{name}"}
    if kind == "message" and type(text := item["content"]) is str:
        said: Json = (
            {"type": "output_text", "annotations": []} if item["role"] == "assistant" else {"type": "input_text"}
        )
        full["content"] = [said | {"text": text}]
    return {"status": "completed"} | full if kind.endswith(("message", "_call", "_output")) else full


def for_replay(items: list[Json]) -> list[Json]:
    """Without the IDs, which mean something only to whoever made them, and without a call that the limit cut."""
    answered = {str(item.get("call_id")) for item in items if str(item.get("type")).endswith("_output")}
    return [
        without(item, "id") if "id" in item and item.get("type", "message") in SELF_CONTAINED else item
        for item in items
        if not (item.get("status") == "incomplete" and "call_id" in item and str(item["call_id"]) not in answered)
    ]


class Page(Struct, frozen=True):
    limit: int = 20
    ascending: bool = False
    after: str | None = None

    @classmethod
    def asked(cls, query: Mapping[str, Sequence[str]]) -> "Page":
        limit, after = query.get("limit", ["20"])[0], query.get("after", [None])[0]
        if not (limit.isdecimal() and len(limit) < 4 and 1 <= int(limit) <= 100):
            raise invalid("limit", "must be from 1 to 100")
        if after and not after.isprintable():
            raise invalid("after", "names no item of this list")
        return cls(int(limit), one_of(query.get("order", ["desc"])[0], {"asc": True, "desc": False}, "order"), after)

    def cut_from(self, items: list[Json]) -> list[Json]:
        """What follows `after`, in this page's order."""
        items = items if self.ascending else items[::-1]
        if not self.after:
            return items
        places = [place for place, item in enumerate(items) if item.get("id") == self.after]
        if not places:
            raise invalid("after", "names no item of this list")
        return items[places[-1] + 1 :]

    def listing(self, items: list[Json]) -> Json:
        data = items[: self.limit]
        first, last = (data[0].get("id"), data[-1].get("id")) if data else (None, None)
        return {"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": len(items) > self.limit}
