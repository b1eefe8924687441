"""The ways in which real servers stream tool calls, and what each client must get from them."""

import json

import pytest

from protocols.failure import Failure
from protocols.parts import Call
from tests.calls import PAIRS, PROTOCOLS
from tests.protocols.harness import send
from tests.replies import REPLIES, Answer, chat_chunk


def fragment(arguments="", **fields):
    name = {"name": fields.pop("name")} if "name" in fields else {}
    return chat_chunk({"tool_calls": [fields | {"function": name | {"arguments": arguments}}]})


TWO = [("f", {"a": 1}), ("g", {"b": 2})]
CHAT_STREAMS = {
    "no index": [fragment('{"a"', id="x", name="f"), fragment(":1}"), fragment('{"b":2}', id="y", name="g")],
    "no index and no ID": [fragment('{"a"', name="f"), fragment(":1}"), fragment('{"b":2}', name="g")],
    "ID and name repeated": [
        *(fragment(piece, index=0, id="x", name="f") for piece in ('{"a"', ":1}")),
        *(fragment(piece, index=1, id="y", name="g") for piece in ('{"b"', ":2}")),
    ],
    "interleaved": [
        *(fragment('{"a"', index=0, id="x", name="f"), fragment('{"b"', index=1, id="y", name="g")),
        *(fragment(":1}", index=0), fragment(":2}", index=1)),
    ],
    "every index 0": [
        fragment('{"a":1}', index=0, id="x", name="f"),
        fragment('{"b"', index=0, id="y", name="g"),
        fragment(":2}", index=0),
    ],
    "one ID for all": [fragment('{"a":1}', index=0, id="x", name="f"), fragment('{"b":2}', index=1, id="x", name="g")],
    "indexes from 1": [fragment('{"a":1}', index=1, id="x", name="f"), fragment('{"b":2}', index=3, id="y", name="g")],
    "arguments as objects": [
        fragment({"a": 1}, index=0, id="x", name="f"),
        fragment({"b": 2}, index=1, id="y", name="g"),
    ],
}


def read_back(client, frames):
    reply = send(client, client).fold(frames)
    found = [part for part in reply.parts if isinstance(part, Call)]
    assert len({call.id for call in found}) == len(found)
    return [(call.name, json.loads(call.arguments)) for call in found], reply.end.reason


@pytest.mark.parametrize("client", PROTOCOLS)
@pytest.mark.parametrize("habit", CHAT_STREAMS)
def test_chat_calls_are_repaired(client, habit):
    usage = {"usage": {"prompt_tokens": 5, "completion_tokens": 5}}
    frames = send(client, "chat").stream([frame | usage for frame in [*CHAT_STREAMS[habit], chat_chunk(finish="stop")]])
    assert read_back(client, frames) == (TWO, "tools")


@pytest.mark.parametrize("habit", CHAT_STREAMS)
def test_a_chat_client_gets_indexes_from_zero_and_each_name_once(habit):
    frames = send("chat", "chat").stream([*CHAT_STREAMS[habit], chat_chunk(finish="stop")])
    fragments = [call for frame in frames for call in frame["choices"][0]["delta"].get("tool_calls", [])]
    assert [(call["index"], call["function"]["name"]) for call in fragments if "id" in call] == [(0, "f"), (1, "g")]
    assert sum("name" in call["function"] for call in fragments) == 2
    assert frames[-1]["choices"][0]["finish_reason"] == "tool_calls"


def test_blocks_never_overlap_for_a_messages_client():
    frames = send("messages", "chat").stream([*CHAT_STREAMS["interleaved"], chat_chunk({"content": "late"}, "stop")])
    indexes = [frame["index"] for frame in frames if "index" in frame]
    assert indexes == sorted(indexes)
    assert set(indexes) == {0, 1, 2}


@pytest.mark.parametrize("client", PROTOCOLS)
def test_no_arguments_is_an_empty_object(client):
    frames = send(client, "chat").stream([fragment(index=0, id="x", name="f"), chat_chunk(finish="tool_calls")])
    assert read_back(client, frames) == ([("f", {})], "tools")


@pytest.mark.parametrize("client", PROTOCOLS)
@pytest.mark.parametrize("missing", ["output_item", "output_item.added", "output_item.done", ".delta", "output_index"])
def test_a_responses_stream_may_leave_things_out(client, missing):
    frames = REPLIES["responses"](Answer("Looking.", TWO))[1]
    frames = [{k: v for k, v in frame.items() if k != missing} for frame in frames if missing not in frame["type"]]
    written = send(client, "responses").stream(frames)
    assert read_back(client, written) == (TWO, "tools")
    assert send(client, client).fold(written).parts[0].text == "Looking."


def test_a_call_is_not_finished_by_a_stream_that_is_cut():
    sent = send("messages", "chat")
    writer = sent.fit.client.stream_writer(sent.envelope)
    with pytest.raises(Failure):
        sent.stream([fragment('{"a":1}', index=0, id="x", name="f")], writer)
    assert b"content_block_start" in b"".join(writer.out)
    assert b"content_block_stop" not in b"".join(writer.out)


@pytest.mark.parametrize(("client", "provider"), [pair for pair in PAIRS if pair[1] != "gemini"])
def test_a_limit_inside_arguments_is_reported_and_nothing_is_made_up(client, provider):
    frames = send(client, provider).stream(Answer(calls=[("f", '{"a": "hal')], cut_by_limit=True))
    reply = send(client, client).fold(frames)
    assert reply.end.reason == "length"
    assert [part.arguments for part in reply.parts] == ([] if client == "gemini" else ['{"a": "hal'])


@pytest.mark.parametrize("client", ["messages", "gemini"])
def test_broken_arguments_fail_where_the_protocol_needs_an_object(client):
    for read in (send(client, "chat").stream, send(client, "chat").whole):
        with pytest.raises(Failure) as caught:
            read(Answer(calls=[("f", '{"a": oops}')]))
        assert caught.value.code == "invalid_tool_arguments"


def test_a_responses_reply_that_used_its_whole_limit_is_incomplete():
    reply = send("responses", "responses", max_output_tokens=30).whole(Answer("Half a", output=30))
    assert (reply["status"], reply["incomplete_details"]) == ("incomplete", {"reason": "max_output_tokens"})
