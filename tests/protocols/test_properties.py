import copy
import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from protocols import call_ids
from protocols.failure import Failure
from protocols.parts import Call, Reasoning, Text
from protocols.sse import EventParser
from protocols.wire import decode
from tests import calls
from tests.calls import PAIRS, PROTOCOLS
from tests.protocols.harness import loop, output, send, tools
from tests.replies import REPLIES, Answer, sse

values = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 5) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["type", "name", "text", "x"]), inner, max_size=2)
    ),
    max_leaves=4,
)
answers = st.builds(
    Answer,
    text=st.text(max_size=20),
    thought=st.text(max_size=10),
    calls=st.lists(st.tuples(st.just("weather"), st.dictionaries(st.text(max_size=3), values, max_size=2)), max_size=3),
)


def meaning(reply):
    said = [(type(part), part.text) for part in reply.parts if isinstance(part, Text | Reasoning) and part.text]
    called = [(part.name, json.loads(part.arguments)) for part in reply.parts if isinstance(part, Call)]
    return said, called, reply.end.reason, reply.end.usage


def expected(answer):
    said = [(kind, text) for kind, text in ((Reasoning, answer.thought), (Text, answer.text)) if text]
    return said, answer.calls, "tools" if answer.calls else "stop"


@pytest.mark.parametrize("provider", PROTOCOLS)
@given(answers, st.sampled_from([b"\n", b"\r\n", b"\r"]), st.lists(st.integers(0, 6000), max_size=40))
def test_a_stream_split_at_any_bytes_reads_the_same(provider, answer, newline, cuts):
    stream = sse(REPLIES[provider](answer)[1]).replace(b"\n", newline)
    edges = sorted({0, len(stream), *(cut % len(stream) for cut in cuts)})
    reply = send("chat", provider).fold([stream[start:end] for start, end in pairwise(edges)])
    assert meaning(reply)[:3] == expected(answer)


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_stream_reads_the_same_a_byte_at_a_time(provider):
    answer = Answer("tō\u2028🙂", [("weather", {"city": "Ōsaka"})], "hm")
    stream = sse(REPLIES[provider](answer)[1]).replace(b"\n", b"\r\n").replace(b"data: ", b": note\r\ndata:")
    assert meaning(send("chat", provider).fold([bytes([byte]) for byte in stream]))[:3] == expected(answer)


@pytest.mark.parametrize(("client", "provider"), PAIRS)
@settings(max_examples=20)
@given(answers)
def test_a_folded_stream_equals_the_whole_reply(client, provider, answer):
    usage = {"stream_options": {"include_usage": True}} if client == "chat" else {}
    streamed = send(client, provider, **usage).stream(answer) + ["[DONE]"] * (client == "chat")
    whole = send(client, provider).whole(answer)
    folded = meaning(send("chat", client).fold(streamed))
    assert folded == meaning(send("chat", client).fold_whole(whole))
    assert folded[:3] == expected(answer)
    assert (folded[3].input_tokens, folded[3].cache_read_tokens, folded[3].output_tokens) == (100, 40, 30)


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_a_stream_cut_after_any_event_before_its_finish_is_a_failure(provider):
    frames = REPLIES[provider](Answer("Hello there", [("weather", {"city": "Oslo"})], "hm"))[1]
    for length in range(len(frames) - 2 * (provider == "chat")):
        with pytest.raises(Failure) as caught:
            send("chat", provider).fold([sse(frames[:length])])
        assert caught.value.code == "stream_cut"


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        yield (*path, key)
        yield from places(child, (*path, key))


def spoiled(value, data):
    value = json.loads(json.dumps(value))
    *path, last = data.draw(st.sampled_from(list(places(value))))
    holder = value
    for key in path:
        holder = holder[key]
    holder[last] = data.draw(values)
    return value


@pytest.mark.parametrize(("client", "provider"), PAIRS)
@settings(max_examples=120)
@given(st.data())
def test_a_request_with_any_wrong_value_is_served_or_refused_as_the_callers_fault(client, provider, data):
    fields = spoiled(loop(client, image=True) | tools(client, strict=True) | output(client), data)
    try:
        assert send(client, provider, **fields).body
    except Failure as failure:
        assert failure.status == 400
        assert failure.param


@pytest.mark.parametrize(("client", "provider"), PAIRS)
@settings(max_examples=60)
@given(st.data())
def test_a_reply_with_any_wrong_value_is_served_or_fails_cleanly(client, provider, data):
    whole, frames = REPLIES[provider](Answer("Hi", [("weather", {})], "hm"))
    with suppress(Failure):
        assert send(client, provider).stream([sse(f for f in spoiled(frames, data) if f is not None)])
    with suppress(Failure):
        assert send(client, provider).whole(spoiled(whole, data))


@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_translation_is_deterministic_and_leaves_the_clients_body_alone(client, provider):
    fields = loop(client, id="a/b+" * 70, image=client != "chat") | tools(client, "x" * 200, "weather")
    before = copy.deepcopy(calls.request(client, **fields)[1])
    first, second = send(client, provider, **fields), send(client, provider, **fields)
    assert first.text == second.text
    assert first.fit.request.body == before


@given(st.text(max_size=120), st.booleans())
def test_a_call_id_is_plain_for_the_client_and_returns_to_its_issuer(original, keeps_state):
    id = call_ids.for_client(original, "issuer", set(), keeps_state)
    assert len(id) <= 64
    assert id.replace("_", "").replace("-", "").isalnum()
    assert id.isascii()
    if id != original:
        assert call_ids.unwrapped(id, "issuer", original if call_ids.has_more_kept(id) else None) == original
        assert call_ids.unwrapped(id, "another", original) is None


@given(st.lists(st.sampled_from(["\\ud83d", "\\ude42", "\\\\", "ud83d", "a", "\\n"]), max_size=6))
def test_a_lone_surrogate_becomes_the_replacement_character(pieces):
    text = f'"{"".join(pieces)}"'
    assert decode(text.encode()) == json.loads(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def test_a_large_event_is_read_and_an_endless_one_is_refused():
    parser, piece = EventParser(), b"x" * 2**16
    assert [event for chunk in [b"data:", *[piece] * 80, b"\n\n"] for event in parser.feed(chunk)] == [piece * 80]
    with pytest.raises(Failure, match="more than 32 MB"):
        for _ in range(600):
            parser.feed(piece)
