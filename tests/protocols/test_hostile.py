"""What fuzzing and chaos have found, by kind."""

import json
import logging
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chaos.fuzz.targets import TARGETS
from gateway.logs import JsonFormatter
from protocols import wire
from protocols.failure import Failure
from protocols.losses import MAX_LOSSES
from tests.calls import PROTOCOLS
from tests.protocols.harness import send, tools
from tests.replies import REPLIES, Answer, chat_chunk


@pytest.mark.parametrize("name", TARGETS)
def test_each_fuzz_target_takes_its_seeds(name):
    target, seeds = TARGETS[name]
    assert [target(route, payload) for route, payload in seeds()]


@pytest.mark.parametrize("provider", PROTOCOLS)
@pytest.mark.parametrize("wrong", [7, {"a": 1}, ["a"]])
def test_a_call_whose_name_is_no_string_is_a_bad_reply(provider, wrong):
    with pytest.raises(Failure, match="cannot be read"):
        send(provider, provider).stream(REPLIES[provider](Answer(calls=[(wrong, {})]))[1])


@pytest.mark.parametrize(
    "delta", [{"content": {"a": 1}}, {"tool_calls": [{"index": 0, "id": 7, "function": {"name": "f"}}]}]
)
def test_text_or_an_id_that_is_no_string_fails_before_the_client_has_it(delta):
    with pytest.raises(Failure, match="cannot be read"):
        send("chat", "chat").stream([chat_chunk(delta)])


@pytest.mark.parametrize("provider", ["chat", "responses", "messages"])
def test_reasoning_in_a_users_turn_goes_to_no_other_protocol(provider):
    parts = [{"text": "Hm.", "thought": True, "thoughtSignature": "c2lnbmVk"}, {"text": "Hello"}]
    sent = send("gemini", provider, contents=[{"role": "user", "parts": parts}])
    assert "c2lnbmVk" not in sent.text
    assert list(sent.losses.values()) == ["dropped"]


def test_breaking_losses_are_bounded_and_stay_breaking():
    content = [{"type": f"kind{n}"} for n in range(1000)] + [{"type": "text", "text": "Hello"}]
    losses = list(send("chat", "messages", messages=[{"role": "user", "content": content}]).fit.losses)
    assert (len(losses), losses[-1].field, losses[-1].severity) == (2 * MAX_LOSSES + 1, "...", "breaking")


def test_a_long_name_is_not_multiplied():
    call = {"id": "c", "type": "function", "function": {"name": "f" * 10_000, "arguments": "{}"}}
    results = [{"role": "tool", "tool_call_id": "c", "content": "a"}] * 100
    sent = send("chat", "gemini", messages=[{"role": "assistant", "tool_calls": [call]}, *results])
    assert len(sent.text) < 50_000
    with pytest.raises(Failure, match="namespace"):
        send("responses", "chat", tools=[{"type": "namespace", "name": "n" * 257} | tools("responses")])


@given(st.text(',[{"\\a', max_size=6), st.integers(600, 1400))
def test_values_are_counted_outside_strings_only(text, count):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wire, "MAX_VALUES", 1000)
        data = json.dumps({"a": [text] * (count - 1)}).encode()
        if count < 1000:
            assert len(wire.decode_body(data)["a"]) == count - 1
        else:
            with pytest.raises(Failure, match="more than 1,000 values"):
                wire.decode_body(data)


def test_a_logged_exception_has_its_place_and_type_and_no_message():
    prompt = "private".upper()
    try:
        try:
            {}[prompt]
        except KeyError as error:
            raise ValueError(prompt) from error
    except ValueError:
        line = JsonFormatter().format(logging.makeLogRecord({"exc_info": sys.exc_info()}))
    assert all(word in line for word in ("KeyError", "ValueError", "test_hostile.py"))
    assert prompt not in line
