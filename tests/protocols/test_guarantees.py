import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocols.failure import Failure
from protocols.parts import Call
from tests.calls import PAIRS, PROTOCOLS
from tests.protocols.harness import SCHEMA, output, send, tools
from tests.replies import Answer, chat_chunk

GOOD, BAD = {"city": "Oslo"}, {"city": 7}


def violates(read, answer):
    with pytest.raises(Failure) as caught:
        read(answer)
    return (caught.value.status, caught.value.code, caught.value.retryable) == (422, "schema_violation", False)


@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_strict_arguments_are_checked_before_the_call_is_handed_over(client, provider):
    def sent():
        return send(client, provider, **tools(client, strict=True))

    assert sent().whole(Answer(calls=[("weather", GOOD)]))
    assert violates(sent().whole, Answer(calls=[("weather", BAD)]))
    stream = sent()
    writer = stream.fit.client.stream_writer(stream.envelope)
    assert violates(lambda answer: stream.stream(answer, writer), Answer(calls=[("weather", BAD)]))
    assert b"7}" not in b"".join(writer.out)


@pytest.mark.parametrize(("client", "provider"), PAIRS)
def test_an_output_schema_is_checked(client, provider):
    def sent():
        return send(client, provider, **output(client))

    assert sent().stream(Answer(json.dumps(GOOD)))
    assert violates(sent().stream, Answer(json.dumps(BAD)))
    assert violates(sent().whole, Answer("Sure! Oslo."))
    assert sent().fold(Answer('{"ci', cut_by_limit=True)).end.reason == "length"


@pytest.mark.parametrize(
    ("client", "sign"),
    [
        ("chat", '"refusal": "No."'),
        ("responses", '"type": "refusal"'),
        ("messages", '"stop_reason": "refusal"'),
        ("gemini", "SAFETY"),
    ],
)
def test_a_refusal_is_reported_as_one(client, sign):
    frames = send(client, "chat", **output(client)).stream([chat_chunk({"refusal": "No."}, "stop")])
    assert sign in json.dumps(frames)


def test_a_loose_tool_is_not_checked():
    assert send("chat", "messages", **tools("chat")).whole(Answer(calls=[("weather", BAD)]))["choices"]


@pytest.mark.parametrize("schema", [{"type": "nonsense"}, {"$ref": "http://127.0.0.1:9/schema.json"}, {"pattern": "("}])
def test_a_schema_that_cannot_be_checked_is_refused(schema):
    with pytest.raises(Failure) as caught:
        send("chat", "chat", **output("chat", schema))
    assert (caught.value.status, caught.value.param) == (400, "response_format")


def test_json_mode_is_an_instruction_and_a_check_on_messages():
    def sent():
        return send("chat", "messages", response_format={"type": "json_object"})

    assert "JSON" in sent().body["system"][0]["text"]
    assert sent().losses == {"response_format": "emulated"}
    assert violates(sent().whole, Answer("Here it is: {}"))


def test_a_forced_choice_is_an_instruction_and_a_check_where_the_model_refuses_it():
    def sent():
        choice = {"type": "function", "function": {"name": "a"}}
        return send("chat", "messages", "claude-opus-5-5", **tools("chat", "a", "b"), tool_choice=choice)

    assert sent().body["tool_choice"] == {"type": "auto"}
    assert "must now call a" in json.dumps(sent().body["messages"][-1])
    assert sent().whole(Answer(calls=[("a", GOOD)]))
    assert violates(sent().whole, Answer("I would rather not."))
    assert violates(sent().whole, Answer(calls=[("b", GOOD)]))


@pytest.mark.parametrize("provider", PROTOCOLS)
def test_one_call_at_a_time_holds(provider):
    sent = send("chat", provider, **tools("chat"), parallel_tool_calls=False)
    reply = sent.fold(Answer(calls=[("weather", GOOD), ("weather", BAD)]))
    assert [json.loads(part.arguments) for part in reply.parts if isinstance(part, Call)] == [GOOD]
    assert sent.losses == {"parallel_tool_calls": "emulated"}


@given(st.text("abc", min_size=1, max_size=30), st.text("abc", min_size=1, max_size=6))
def test_an_emulated_stop_sequence_ends_the_text_where_the_real_one_would(text, stop):
    sent = send("messages", "responses", stop_sequences=[stop])
    assert sent.losses == {"stop_sequences": "emulated"}
    frames = sent.stream(Answer(text))
    assert "".join(frame["delta"].get("text", "") for frame in frames if "delta" in frame) == text.partition(stop)[0]
    assert frames[-2]["delta"]["stop_sequence"] == (stop if stop in text else None)


def parameters(provider, schema, client="chat", strict=False):
    sent = send(client, provider, **tools(client, schema=schema, strict=strict))
    return sent.fit.request.tools[0], sent.losses


@pytest.mark.parametrize("provider", ["responses", "messages"])
def test_a_union_at_the_root_is_merged(provider):
    branches = [
        {"$ref": "#/$defs/a"},
        {"properties": {"kind": {"const": "b"}, "y": {"type": "string"}}, "required": ["kind", "y"]},
    ]
    schema = {"oneOf": branches, "$defs": {"a": {"properties": {"kind": {"const": "a"}}, "required": ["kind"]}}}
    tool, losses = parameters(provider, schema)
    assert (tool.schema["type"], tool.schema["required"], losses) == ("object", ["kind"], {"tools[]": "approximated"})
    assert tool.schema["properties"]["kind"] == {"anyOf": [{"const": "a"}, {"const": "b"}]}


def test_geminis_dialect_is_converted_by_position():
    properties = {
        "type": {"type": "STRING", "nullable": True, "enum": ["OBJECT"]},
        "properties": {"type": "ARRAY", "min_items": "1", "items": {"type": "INTEGER"}},
    }
    declared = [{"function_declarations": [{"name": "f", "parameters": {"type": "OBJECT", "properties": properties}}]}]
    assert send("gemini", "chat", tools=declared).body["tools"][0]["function"]["parameters"] == {
        "type": "object",
        "properties": {
            "type": {"type": ["string", "null"], "enum": ["OBJECT", None]},
            "properties": {"type": "array", "minItems": 1, "items": {"type": "integer"}},
        },
    }


def test_bounds_are_left_out_for_anthropic_and_still_checked():
    schema = SCHEMA | {"properties": {"city": {"type": "string", "maxLength": 3}, "maxLength": {"type": "string"}}}
    tool, losses = parameters("messages", schema, strict=True)
    assert (tool.strict, losses) == (True, {"tools[].function.strict": "emulated"})
    assert tool.schema["properties"] == {"city": {"type": "string"}, "maxLength": {"type": "string"}}
    assert violates(
        send("chat", "messages", **tools("chat", schema=schema, strict=True)).whole, Answer(calls=[("weather", GOOD)])
    )


@pytest.mark.parametrize(
    ("provider", "schema"),
    [
        ("responses", SCHEMA | {"required": []}),
        ("responses", SCHEMA | {"propertyNames": {"maxLength": 9}}),
        ("messages", SCHEMA | {"properties": {"city": {"$ref": "#"}}}),
    ],
)
def test_a_schema_beyond_the_providers_strict_mode_goes_loose(provider, schema):
    tool, losses = parameters(provider, schema, strict=True)
    assert (tool.strict, tool.schema, losses) == (False, schema, {"tools[].function.strict": "emulated"})


def test_a_tool_that_omits_strict_stays_loose_on_responses():
    assert send("chat", "responses", **tools("chat")).body["tools"][0]["strict"] is False
