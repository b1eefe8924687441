"""What an exchange notes for whoever must explain it later."""

from msgspec import Raw

from accounts.keyring import keyring
from gateway.steps.order import SESSION_HEADERS, Order
from gateway.steps.relay import Relay
from protocols.fit.rejections import written
from protocols.request import Request
from protocols.shape import shape_of
from protocols.wire import encode
from routing.catalog import MAX_NAME_LENGTH
from telemetry import capture
from telemetry.record import NO_SHAPE, Record
from telemetry.traits import note_reply, traits_of

UNLINKED = ("orphaned_tool_result", "unanswered_tool_call")


def encoded_shape(request: Request) -> Raw:
    return Raw(encode(shape_of(request)))


def note_request(record: Record, order: Order, request: Request) -> None:
    traits = record.details.traits = traits_of(request, keyring().hashing_key, record.tenant_id)
    traits.in_session = not order.headers.keys().isdisjoint(SESSION_HEADERS)
    traits.resent = order.headers.get("x-stainless-retry-count", "0") != "0"  # OpenAI's and Anthropic's SDKs send it


def note_end(record: Record, order: Order, relay: Relay | None) -> None:
    details, reply = record.details, relay.reply if relay else None
    if relay and reply:
        output = relay.fit.target.asked.output
        note_reply(details.traits, reply, wants_json=output is not None and output.schema is None)
    elif details.error and details.error.code in UNLINKED and details.shape_received is NO_SHAPE:
        # It was refused while it was read, and its shape shows why.
        request = order.client.read_request(order.body, order.counting)
        record.requested_model = (order.model or request.model)[:MAX_NAME_LENGTH]
        details.shape_received = encoded_shape(request)
    if order.caller.capture_bodies and order.body:
        sent = written(relay.fit) if relay else None
        record.bodies = capture.sealed(record, order.body, sent, reply.tally.parts if reply else [])
