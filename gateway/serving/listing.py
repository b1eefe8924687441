"""Models, in the shape of the SDK that asks."""

from msgspec import to_builtins

from accounts.callers import Caller
from accounts.money import plain
from protocols.failure import invalid
from protocols.formats import Format
from protocols.wire import Json, present
from routing.catalog import ServedModel
from routing.matrix import Column, best, column

Query = dict[str, list[str]]


def model_list(models: list[ServedModel], caller: Caller, format: Format, query: Query) -> Json:
    """Whole, unless a page is asked for. OpenAI's list has none."""
    more = False
    if format is Format.GEMINI:
        models, more = _page(models, query, "pageSize", "pageToken")
    elif format is Format.MESSAGES and "before_id" in query:
        backwards, more = _page(models[::-1], query, "limit", "before_id")
        models = backwards[::-1]
    elif format is Format.MESSAGES:
        models, more = _page(models, query, "limit", "after_id")
    entries = [model_entry(model, caller, format) for model in models]
    first, last = (models[0].name, models[-1].name) if models else (None, None)
    if format is Format.GEMINI:
        return present(models=entries, nextPageToken=last if more else None)
    if format is Format.MESSAGES:
        return {"data": entries, "has_more": more, "first_id": first, "last_id": last}
    return {"object": "list", "data": entries}


def _page(models: list[ServedModel], query: Query, size: str, cursor: str) -> tuple[list[ServedModel], bool]:
    """The models that follow the cursor, and whether more follow those."""
    if cursor in query:
        names = [model.name for model in models]
        if query[cursor][0] not in names:
            raise invalid(cursor, "names no model of this list")
        models = models[names.index(query[cursor][0]) + 1 :]
    asked = query.get(size, ["0"])[0]
    if not (asked.isdecimal() and len(asked) < 10):
        raise invalid(size, "must be a whole number")
    page = models[: int(asked) or None]
    return page, len(page) < len(models)


def model_entry(model: ServedModel, caller: Caller, format: Format) -> Json:
    name, created, about = model.name, model.row.created_at, _about(model, caller)
    limits = about["limits"]
    entry: Json
    if format is Format.GEMINI:
        entry = {
            "name": f"models/{name}",
            "displayName": name,
            "supportedGenerationMethods": ["generateContent", "countTokens"],
        }
        entry |= {"inputTokenLimit": limits["context_tokens"], "outputTokenLimit": limits["output_tokens"]}
    elif format is Format.MESSAGES:
        entry = {"id": name, "type": "model", "display_name": name, "created_at": created.isoformat()}
        entry |= {"max_input_tokens": limits["context_tokens"], "max_tokens": limits["output_tokens"]}
        entry["lifecycle"] = model.row.lifecycle
    else:
        entry = {"id": name, "object": "model", "created": int(created.timestamp()), "owned_by": "candor"}
    return entry | {"candor": about}


def _about(model: ServedModel, caller: Caller) -> Json:
    routes = model.routes_for(caller)
    columns: dict[Format, list[Column]] = {}
    for route in routes:
        columns.setdefault(route.format, []).append(column(route.deployment, route.format))
    rates = routes[0].tariff.rates() if routes else {}
    contexts = [route.capabilities.context_tokens for route in routes]
    outputs = [route.capabilities.max_output_tokens for route in routes]
    return {
        "accepted_request_formats": model.accepted_formats,
        "native_formats": list(columns),
        "capabilities": {format: to_builtins(best(cells)) for format, cells in columns.items()},
        "pricing": {name: plain(rate) for name, rate in rates.items()} or None,
        "limits": {
            "context_tokens": min(filter(None, contexts), default=None),
            "output_tokens": min(filter(None, outputs), default=None),
        },
        "lifecycle": {"status": model.row.lifecycle, "successor": model.row.successor or None},
    }
