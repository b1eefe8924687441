"""The forms of tool that coding agents use, on providers that know only functions."""

import json

import pytest

from protocols.failure import Failure
from tests.calls import PROTOCOLS
from tests.protocols.harness import SCHEMA, loop, send, tools
from tests.replies import Answer

PATCH = {"type": "custom", "name": "patch", "format": {"type": "grammar", "syntax": "lark", "definition": "start: X"}}
COUNT = {"type": "function", "name": "count", "parameters": SCHEMA, "strict": False}
SPACE = {"type": "namespace", "name": "words", "description": "About words.", "tools": [COUNT]}
SEARCH = {"type": "tool_search", "execution": "client", "parameters": SCHEMA}
HELLO = {"role": "user", "content": "Hello"}
OTHERS = ["chat", "messages", "gemini"]


def names(sent):
    return [tool.name for tool in sent.fit.request.tools]


def done_items(sent, answer):
    return [frame["item"] for frame in sent.stream(answer) if frame["type"] == "response.output_item.done"]


@pytest.mark.parametrize("provider", OTHERS)
def test_a_freeform_tool_goes_up_as_a_function_and_comes_down_as_itself(provider):
    sent = send("responses", provider, tools=[PATCH])
    assert "start: X" in sent.text
    assert sent.losses == {"tools[]": "emulated", "tools[].format": "approximated"}
    [item] = done_items(sent, Answer(calls=[("patch", {"input": 'say "hi"\n'})]))
    assert (item["type"], item["name"], item["input"]) == ("custom_tool_call", "patch", 'say "hi"\n')
    result = {"type": "custom_tool_call_output", "call_id": item["call_id"], "output": "done"}
    [call] = send("responses", provider, tools=[PATCH], input=[HELLO, item, result]).fit.request.messages[1].parts[-1:]
    assert json.loads(call.arguments) == {"input": 'say "hi"\n'}


@pytest.mark.parametrize("provider", OTHERS)
@pytest.mark.parametrize(
    "fields",
    [{"tools": [SPACE]}, {"input": [{"type": "additional_tools", "role": "developer", "tools": [SPACE]}, HELLO]}],
)
def test_a_namespace_is_flattened_going_up_and_named_coming_down(provider, fields):
    sent = send("responses", provider, **fields)
    assert names(sent) == ["words__count"]
    [item] = done_items(sent, Answer(calls=[("words__count", {"city": "x"})]))
    assert (item["namespace"], item["name"]) == ("words", "count")


def test_agent_tools_pass_a_native_route_unless_the_provider_lacks_them():
    assert send("responses", "responses", tools=[SPACE, PATCH]).body["tools"] == [SPACE, PATCH]
    plain = send("responses", "responses", can={"tool_forms": False}, tools=[SPACE, PATCH])
    assert [(tool["type"], tool["name"]) for tool in plain.body["tools"]] == [
        ("function", "words__count"),
        ("function", "patch"),
    ]
    assert done_items(plain, Answer(calls=[("patch", {"input": "x"})]))[0]["type"] == "custom_tool_call"


@pytest.mark.parametrize("provider", OTHERS)
def test_codex_tool_search_is_a_plain_call_whose_findings_become_tools(provider):
    [call] = done_items(send("responses", provider, tools=[SEARCH]), Answer(calls=[("tool_search", {"city": "x"})]))
    assert (call["type"], call["execution"], call["arguments"]) == ("tool_search_call", "client", {"city": "x"})
    found = {"type": "tool_search_output", "call_id": call["call_id"], "execution": "client", "tools": [SPACE]}
    sent = send("responses", provider, tools=[SEARCH], input=[HELLO, call, found])
    assert names(sent) == ["tool_search", "words__count"]
    assert "The tool words__count can now be called." in sent.text


@pytest.mark.parametrize("provider", ["chat", "responses", "gemini"])
def test_a_deferred_tool_is_sent_once_it_is_found(provider):
    offered = [
        {"name": "weather", "input_schema": SCHEMA},
        {"name": "later", "input_schema": SCHEMA, "defer_loading": True},
    ]
    assert names(send("messages", provider, tools=offered)) == ["weather"]
    history = loop("messages")["messages"]
    history[2]["content"][0]["content"] = [{"type": "tool_reference", "tool_name": "later"}]
    assert names(send("messages", provider, tools=offered, messages=history)) == ["weather", "later"]


@pytest.mark.parametrize("client", PROTOCOLS)
def test_long_names_are_shortened_and_restored(client):
    first, second = "mcp__" + "a" * 84 + "1", "mcp__" + "a" * 84 + "2"
    sent = send(client, "chat", **tools(client, first, second), **loop(client, name=second))
    short = [tool["function"]["name"] for tool in sent.body["tools"]]
    assert len(set(short)) == 2
    assert max(map(len, short)) <= 64
    assert sent.body["messages"][1]["tool_calls"][0]["function"]["name"] == short[1]
    assert f'"{second}"' in json.dumps(sent.whole(Answer(calls=[(short[1], {})])))


def test_a_forced_choice_follows_a_shortened_name():
    name = "x" * 90
    sent = send("messages", "chat", **tools("messages", name), tool_choice={"type": "tool", "name": name})
    assert sent.body["tool_choice"]["function"]["name"] == sent.body["tools"][0]["function"]["name"] != name


def test_allowed_tools_narrow_the_list():
    choice = {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": n} for n in "ab"]}
    sent = send("responses", "messages", **tools("responses", *"abc"), tool_choice=choice)
    assert (names(sent), sent.body["tool_choice"]) == (["a", "b"], {"type": "any"})


def test_a_choice_of_an_unknown_tool_is_refused():
    with pytest.raises(Failure, match="not among the tools"):
        send("messages", "chat", **tools("messages"), tool_choice={"type": "tool", "name": "other"})


@pytest.mark.parametrize(
    ("fields", "severity"),
    [
        ({"tools": [{"type": "web_search"}, COUNT]}, "minor"),
        ({"tools": [{"type": "web_search"}]}, "breaking"),
        ({"tools": [{"type": "web_search"}, COUNT], "tool_choice": {"type": "web_search"}}, "breaking"),
    ],
)
def test_a_hosted_tool_passes_natively_and_is_declared_elsewhere(fields, severity):
    assert send("responses", "responses", **fields).body["tools"] == fields["tools"]
    sent = send("responses", "messages", **fields)
    assert [loss.severity for loss in sent.fit.losses if loss.effect == "dropped"] == [severity]
    assert "web_search" not in sent.text
