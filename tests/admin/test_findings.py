import json
import re

import pytest

from telemetry.findings import RULES
from tests import servers
from tests.admin.stories import (
    CALL,
    ENDING,
    LONG,
    STORIES,
    Scene,
    begun,
    called,
    message_of,
    result,
    setting,
    tools,
    user,
)
from tests.calls import KEY, PAIRS, ask, request
from tests.provider import Raw, error
from tests.replies import Answer, sse
from tests.servers import ROOT, eventually


def findings(gateway, response):
    return {finding["code"]: finding for finding in gateway.record(response, KEY)["findings"]}


@pytest.fixture(scope="module")
def told(gateway, running_provider):
    """All are told before any is judged, so that their records arrive together."""
    return {
        (code, wrong): tell(Scene(gateway, running_provider), wrong)
        for code, tell in STORIES.items()
        for wrong in (True, False)
    }


@pytest.mark.parametrize("code", STORIES)
def test_a_fault_gives_its_finding_and_no_other(gateway, told, code):
    found = findings(gateway, told[code, True])
    assert list(found) == [code]
    assert all(found[code][part] for part in ("title", "evidence", "cause", "fix", "fault"))


@pytest.mark.parametrize("code", STORIES)
def test_nearly_the_same_request_without_the_fault_has_no_finding(gateway, told, code):
    assert gateway.record(told[code, False], KEY)["state"] == "completed"
    assert findings(gateway, told[code, False]) == {}


@pytest.mark.parametrize("code", STORIES)
def test_the_list_can_be_filtered_by_each_finding(operator, told, code):
    wrong, right = (told[code, wrong].headers["x-request-id"] for wrong in (True, False))
    eventually(lambda: wrong in operator.get("/admin/requests/", params={"finding": code}).text, 40)
    assert right not in operator.get("/admin/requests/", params={"finding": code}).text
    assert f"<h2>{RULES[code].title}</h2>".replace("'", "&#x27;") in operator.get(f"/admin/requests/{wrong}/").text


def test_every_rule_has_a_story_and_is_documented():
    assert set(RULES) == {*STORIES, "gateway_stopped"}
    assert set(re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/findings.md").read_text(), re.M)) >= set(RULES)


def test_a_killed_gateway_is_not_blamed_on_the_client(provider, tmp_path):
    with servers.serve(setting(provider.url), home=tmp_path) as first:
        finished = ask(first)
        provider.script(begun(60, ENDING))
        path, body = request("chat", stream=True)
        with first.http.stream("POST", path, json=body, headers={"x-api-key": KEY}) as unfinished:
            first.process.kill()
    with servers.serve(home=tmp_path) as second:
        assert list(findings(second, unfinished)) == ["gateway_stopped"]
        assert findings(second, finished) == {}


def test_the_same_healthy_request_has_no_finding_however_often_it_is_sent(gateway, provider):
    responses = [ask(gateway, client, model, stream) for client, model in PAIRS for stream in (False, True)]
    assert [findings(gateway, response) for response in responses] == [{}] * len(responses)


def test_a_side_call_in_a_session_disturbs_no_finding(gateway, scene):
    first = scene.ask(Answer(calls=CALL.calls, **LONG), tools=tools(), named=True)
    side = scene.ask(Answer("A title", input=2000, cached=0), messages=[user("Name this chat.")], named=True)
    answer = message_of(first)
    history = [scene.opening, answer, result(answer["tool_calls"][0]["id"])]
    last = scene.ask(Answer("Rain.", **LONG), messages=history, tools=tools(), named=True)
    assert [findings(gateway, response) for response in (last, side, first)] == [{}, {}, {}]


HISTORY = [{"role": ("user", "assistant")[number % 2], "content": f"Turn {number}"} for number in range(41)]


def edited(number):
    return [message | {"content": "Edited"} if place == number else message for place, message in enumerate(HISTORY, 1)]


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        ({"tools": tools("forecast")}, "The tools changed: forecast, weather."),
        ({"tools": tools(description="Now described")}, "their order, descriptions or schemas"),
        ({"system": "It is 12:01."}, "The instructions changed."),
        ({"history": edited(38)}, "Message 38 changed."),
        ({"history": edited(6)}, "One of messages 5 to 8 changed."),
        ({"reasoning_effort": "high"}, "reasoning settings"),
        ({"model": "impatient"}, "another deployment"),
        ({}, "The prefix is the same"),
    ],
)
def test_a_cache_miss_names_the_part_that_changed(gateway, scene, change, evidence):
    def turn(reply, *more, system="It is 12:00.", history=HISTORY, **fields):
        messages = [{"role": "system", "content": system}, *history, *more]
        return scene.ask(reply, messages=messages, named=True, **{"tools": tools()} | fields)

    answer = message_of(turn(Answer("Rain.", **LONG)))
    second = turn(Answer("Clouds.", input=5100, cached=0), answer, user("Why?"), **change)
    assert evidence in findings(gateway, second)["cache_missed"]["evidence"]


def test_a_provider_that_never_caches_has_no_misses(gateway, scene):
    reply = Answer("Rain.", input=5000, cached=0)
    answer = message_of(scene.ask(reply))
    assert findings(gateway, scene.ask(reply, messages=[scene.opening, answer, user("Why?")])) == {}


def test_another_conversation_that_opens_the_same_leaves_no_call_unanswered(gateway, scene):
    first = scene.ask(Answer(calls=[("weather", {}), ("tides", {})]), tools=tools())
    other = scene.ask(messages=[scene.opening, called("a"), result("a")], tools=tools())
    assert findings(gateway, other) == findings(gateway, first) == {}


def test_the_end_of_a_tool_loop_is_not_blamed_on_a_lost_hosted_tool(gateway, scene):
    call = {"type": "function_call", "call_id": "a", "name": "weather", "arguments": "{}"}
    items = [scene.opening, call, {"type": "function_call_output", "call_id": "a", "output": "Rain"}]
    offered = [{"type": "function", "name": "weather"}, {"type": "web_search"}]
    response = scene.ask(client="responses", input=items, tools=offered)
    assert "=dropped" in response.headers["x-candor-losses"] and findings(gateway, response) == {}


def test_more_results_than_a_shape_holds_are_not_missing(gateway, scene):
    answer = message_of(scene.ask(Answer(calls=[(f"tool_{n}", {}) for n in range(30)]), tools=tools()))
    results = [result(call["id"]) for call in answer["tool_calls"]]
    assert findings(gateway, scene.ask(messages=[scene.opening, answer, *results], tools=tools())) == {}


def test_a_retry_after_the_provider_began_may_run_a_hosted_tool_twice(gateway, scene):
    started = {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 9}}}
    fields = {"client": "messages", "model": "messages", "stream": True}
    hosted = [{"type": "web_search_20250305", "name": "web_search"}]
    cut = scene.ask(Raw([sse([started])]), Answer("Rain."), tools=hosted, **fields)
    refused = scene.ask(error(503), Answer("Rain."), tools=hosted, **fields)
    assert list(findings(gateway, cut)) == ["tool_may_run_twice"]
    assert findings(gateway, refused) == {}


def test_the_command_prints_the_same_findings(gateway, told):
    response = told["tools_lost", True]
    expected = gateway.record(response, KEY)["findings"]
    assert json.loads(gateway.run("request", response.headers["x-request-id"]).stdout)["findings"] == expected
