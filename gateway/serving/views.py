"""The model endpoints: plain ASGI views, outside Django's middleware."""

from accounts.database import query
from gateway.exchange import Exchange, given
from gateway.serving.counting import Counting
from gateway.serving.listing import model_entry, model_list
from gateway.serving.visit import Visit
from gateway.steps.order import Order
from protocols.failure import Failure, invalid
from telemetry.findings import report
from telemetry.lookup import find


async def generate(visit: Visit, model: str = "", stream: bool = False) -> None:
    order = Order(visit.caller(), visit.client, visit.http.headers, model=model, stream=stream)
    await Exchange(visit.process, order, visit.http, visit.id).run(visit.http.json)


async def stream_gemini(visit: Visit, model: str) -> None:
    if visit.http.query.get("alt") != ["sse"]:
        return await refuse_on_record(visit, invalid("alt", "must be sse: add ?alt=sse to the address"))
    await generate(visit, model, stream=True)


async def count(visit: Visit, model: str = "") -> None:
    order = Order(visit.caller(), visit.client, visit.http.headers, model=model, counting=True)
    await Counting(visit.process, order, visit.http, visit.id).run(visit.http.json)


async def list_models(visit: Visit) -> None:
    caller = visit.caller()
    models = visit.process.snapshots.current.catalog.usable_by(caller)
    await visit.answer(model_list(models, caller, visit.client.format, visit.http.query))


async def show_model(visit: Visit, model: str) -> None:
    caller = visit.caller()
    found = visit.process.snapshots.current.catalog.find(model, caller, status=404)
    await visit.answer(model_entry(found, caller, visit.client.format))


async def show_request(visit: Visit, id: str) -> None:
    record = await query(find, id, visit.caller().tenant_id)
    if record is None:
        raise Failure(404, "request_not_found", "No request of this tenant has that ID. A record arrives within 2 s.")
    await visit.answer(await query(report, record))


async def refuse_on_record(visit: Visit, failure: Failure) -> None:
    """The answer is the same with or without a key, but a key's holder can look the request up."""
    try:
        order = Order(visit.caller(), visit.client, visit.http.headers)
    except Failure:
        raise failure from None
    await Exchange(visit.process, order, visit.http, visit.id).run(given(failure))


async def healthy(visit: Visit) -> None:
    await visit.answer({"status": "ok"})


async def ready(visit: Visit) -> None:
    _ = visit.process.snapshots.current  # raises while the process has no keys that it can trust
    await visit.answer({"status": "ready"})
