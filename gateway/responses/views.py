"""The endpoints of stored responses."""

from contextlib import suppress
from urllib.parse import quote

from accounts.database import query
from gateway import upstream
from gateway.responses.background import Creation
from gateway.responses.order import ResponsesOrder
from gateway.responses.turn import Compacting
from gateway.serving.counting import Counting
from gateway.serving.visit import Visit
from protocols.failure import Failure
from protocols.responses import RESPONSES
from protocols.responses.items import Page
from routing.catalog import Route
from routing.models.stored import StoredResponse
from routing.stored import jobs, responses


def _order(visit: Visit, counting: bool = False) -> ResponsesOrder:
    return ResponsesOrder(visit.caller(), RESPONSES, visit.http.headers, counting=counting)


async def create(visit: Visit) -> None:
    await Creation(visit.process, _order(visit), visit.http, visit.id).run(visit.http.json)


async def count(visit: Visit) -> None:
    await Counting(visit.process, _order(visit, counting=True), visit.http, visit.id).run(visit.http.json)


async def compact(visit: Visit) -> None:
    await Compacting(visit.process, _order(visit), visit.http, visit.id).run(visit.http.json)


async def retrieve(visit: Visit, id: str) -> None:
    response = await query(jobs.current, visit.caller().tenant_id, id)
    if visit.http.query.get("stream", [""])[0].lower() == "true":
        message = "A response's stream cannot be resumed. Retrieve the response without stream until it has finished."
        raise Failure(400, "unsupported_feature", message, "stream")
    await visit.answer(response)


async def cancel(visit: Visit, id: str) -> None:
    await visit.answer(await query(jobs.cancel, visit.caller().tenant_id, id))


async def input_items(visit: Visit, id: str) -> None:
    turns = await query(responses.chain, visit.caller().tenant_id, id, unfinished_too=True)
    if turns is None:
        raise responses.not_found()
    turns[-1].output = []
    page = Page.asked(visit.http.query)
    await visit.answer(page.listing(page.cut_from([item for turn in turns for item in turn.items()])))


async def delete(visit: Visit, id: str) -> None:
    row = await query(responses.erase, visit.caller().tenant_id, id)
    if row.upstream_id:
        if route := await query(responses.holder_of, row):
            await _delete_upstream(visit.process.upstream, route, row)
        await query(responses.forget, id)
    await visit.answer({"id": id, "object": "response.deleted", "deleted": True})


async def _delete_upstream(calls: upstream.Upstream, route: Route, row: StoredResponse) -> None:
    with suppress(Failure):
        path, headers = f"/responses/{quote(row.upstream_id, safe='')}", RESPONSES.headers(route.api_key or "")
        with await calls.send(route, path, headers, b"", "DELETE") as response:
            if response.status in (200, 204, 404):
                return
    message = "Candor has deleted its copy, but the provider has not deleted its own. Send this request again."
    raise Failure(502, "provider_error", message, retryable=True)
