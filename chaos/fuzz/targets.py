"""What is fuzzed. An input is a byte that picks the route, then the payload. Any exception but a Failure is a fault."""

import json
from contextlib import suppress
from functools import cache
from itertools import product

import msgspec

from chaos.crowds import CROWDS
from gateway.limits.tab import Size
from protocols import translation
from protocols.failure import Failure
from protocols.fit.rejections import written
from protocols.provider_errors import read_error_body
from protocols.reply import Envelope, Reply
from protocols.seals import Contents, Seals, kept_ids, unseal
from protocols.shape import shape_of, shape_of_part
from protocols.wire import decode_body, encode
from routing.capabilities import capabilities_of
from routing.models import Deployment, Provider
from telemetry.redaction import without_quotations
from telemetry.traits import Traits, note_reply, traits_of
from tests import calls
from tests.calls import PAIRS, PROTOCOLS
from tests.protocols.harness import KEYRING, loop, next_turn, output, protocol, send, tools
from tests.replies import REPLIES, Answer, sse

SEALS, STRANGER = Seals(KEYRING, 1), Seals(KEYRING, 2)
SECRET = Contents("issuer", [{"signature": "made-up"}], "call_1")
ANSWER = Answer("Rain.", [("weather", {"city": "Oslo"}, "call_1")], "Hm.")
FEEBLE = dict.fromkeys(("images", "stop", "strict_tools", "output_schema", "forced_choice", "json_mode"), False)
# These put more stages between the reader and the writer.
STAGED = {
    "chat": {"stop": ["in.", "R!"], "parallel_tool_calls": False, "tool_choice": "required"},
    "responses": {"tools": [{"type": "custom", "name": "weather"}]},
    "messages": {"stop_sequences": ["ai"]} | output("messages"),
    "gemini": output("gemini"),
}


@cache
def _capabilities(provider, feeble):
    model, can = calls.UPSTREAM_MODELS[provider], FEEBLE if feeble else {}
    deployment = Deployment(provider=Provider(), upstream_model=model, capabilities=can)
    return capabilities_of(deployment, protocol(provider).format)


def _fitted(request, client, provider, feeble):
    model = calls.UPSTREAM_MODELS[provider]
    can = _capabilities(provider, feeble)
    return translation.fitted(request, protocol(client), protocol(provider), model, can, f"{provider}/{model}")


def requests(route, payload):
    client, provider = PAIRS[route % 16]
    try:
        body = decode_body(payload)
        before = encode(body)
        request = translation.read(protocol(client), body, counting=bool(route & 32))
        unseal(request, SEALS, dict.fromkeys(kept_ids(request)))
        encode([shape_of(request), traits_of(request, b"key", 1)])
        fit = _fitted(request, client, provider, bool(route & 16))
        encode([fit.losses.header(), Size.of(fit.request, encode(written(fit))).likely_tokens])
        without_quotations("The provider says no.", fit.request)
    except Failure as failure:
        assert 400 <= failure.status < 500
        encode(protocol(client).write_error(failure, "id"))
        return
    assert encode(body) == before, "a second route would be fitted to a changed body"
    with suppress(Failure):  # a reply repeats some of its request
        reply = Reply()
        translation.Return(fit, SEALS, reply).whole(encode(REPLIES[provider](ANSWER)[0]))
        encode(fit.client.write_whole(reply, Envelope("id", "asked", 1, body)))


def replies(route, payload):
    """A JSON array is a stream's frames. An object is a whole reply, and anything else a stream's raw bytes."""
    client, provider = PAIRS[route % 16]
    body = calls.request(client, **tools(client, strict=bool(route & 16)) | (STAGED[client] if route & 128 else {}))[1]
    fit = _fitted(translation.read(protocol(client), body), client, provider, bool(route & 128))
    envelope, whole = Envelope("id", "asked", 1, body), payload.startswith(b"{")
    sink = Reply() if whole else fit.client.stream_writer(envelope)
    back = translation.Return(fit, SEALS, sink)
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        payload = payload if whole else sse(msgspec.json.decode(payload, type=list))
    try:
        if whole:
            back.whole(payload)
            encode(fit.client.write_whole(sink, envelope))
        else:
            step = 41 if route & 32 else len(payload) + 1
            for start in range(0, len(payload), step):
                back.feed(payload[start : start + step])
            back.end()
        assert back.tally.end, "a reply that did not fail must have finished"
    except Failure as failure:
        encode(fit.client.write_error(failure, "id"))
        if not whole:
            sink.fail(failure)
    # What the record is made of, whatever became of the reply.
    note_reply(traits := Traits(), back, wants_json=True)
    encode([traits, [shape_of_part(part) for part in back.tally.parts]])
    assert back.usage.plausible()
    without_quotations("The provider says no.", fit.request, back.said())
    encode(fit.client.write_error(read_error_body(400 + route % 200, payload, {}), "id"))


def seals(route, payload):
    token = payload.decode(errors="replace")
    assert SEALS.open(token) in (None, SECRET), "a forged seal opened"
    assert STRANGER.open(token) is None, "another tenant opened a seal"


def _request_seeds():
    for route, (client, provider) in enumerate(PAIRS):
        said = send(client, provider, **tools(client)).whole(ANSWER)
        crowds = [fields for its, fields in (make(2) for make in CROWDS.values()) if its == client]
        usual = [loop(client, image=True) | tools(client, strict=True), output(client), next_turn(client, said)]
        for fields in usual + crowds:
            yield route, json.dumps(calls.request(client, **fields)[1]).encode()


def _reply_seeds():
    for route, (_, provider) in enumerate(PAIRS):
        whole, frames = REPLIES[provider](ANSWER)
        yield from product((route, route + 128), (encode(whole), encode(frames), sse(frames)))
    for name in PROTOCOLS:
        yield PROTOCOLS.index(name), encode([{"type": "error", "error": {"message": "No.", "code": 429}}])


TARGETS = {
    "requests": (requests, _request_seeds),
    "replies": (replies, _reply_seeds),
    "seals": (seals, lambda: [(0, SEALS.seal(SECRET).encode())]),
}
