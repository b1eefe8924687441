import json
import sys

import pytest
from websockets.exceptions import ConnectionClosedOK, InvalidStatus
from websockets.sync.client import connect

from tests import servers
from tests.calls import KEY, PROTOCOLS, ask, configuration
from tests.protocols.harness import tools
from tests.provider import Raw, error
from tests.replies import REPLIES, SIGNATURE, Answer, sse
from tests.sdks import openai_client

ENDS = ("response.completed", "response.failed", "error", "response.steer.failed")
# `candor`, with a minute of a connection's life lasting 5 ms.
HURRIED = """
import os, runpy, django
os.environ["DJANGO_SETTINGS_MODULE"] = "gateway.settings"
django.setup()
from gateway.responses import websocket
websocket.LIFETIME_SECONDS *= 0.005 / 60
runpy.run_path("manage.py", run_name="__main__")
"""


@pytest.fixture(scope="module", params=["uvicorn", "daphne"])
def site(request, running_provider, tmp_path_factory):
    if request.param == "uvicorn":
        yield request.getfixturevalue("alone")
        return
    home = tmp_path_factory.mktemp("daphne")
    (home / "config.json").write_text(json.dumps(configuration(running_provider.url)))
    assert servers.candor("apply", home / "config.json", env=servers.environment(home)).returncode == 0

    def daphne(port):
        return [sys.executable, "-m", "daphne", "--port", port, "gateway.asgi:application"]

    with servers.serve(home=home, command=daphne) as gateway:
        yield gateway


def opened(site, key=KEY):
    return connect(
        f"{site.url.replace('http', 'ws')}/v1/responses",
        additional_headers={"authorization": f"Bearer {key}"},
        proxy=None,
    )


def send(socket, **fields):
    socket.send(json.dumps({"type": "response.create", "model": "chat", "input": "Hi", "store": False} | fields))


def until_end(socket):
    events = [json.loads(socket.recv(20))]
    while events[-1]["type"] not in ENDS:
        events.append(json.loads(socket.recv(20)))
    return events


def turn(socket, **fields):
    send(socket, **fields)
    return until_end(socket)[-1]


@pytest.mark.parametrize("model", PROTOCOLS)
def test_the_sdk_warms_up_and_continues_without_storing(site, provider, model):
    provider.script(Answer(calls=[("weather", {})], thought="Look it up."), Answer("Rain."))
    client = openai_client(site)

    def finished(**fields):
        connection.send({"type": "response.create", "model": model, "store": False, **tools("responses"), **fields})
        events = [connection.recv()]
        while events[-1].type not in ENDS:
            events.append(connection.recv())
        assert [event.sequence_number for event in events] == list(range(len(events)))
        return events[-1].response

    with client.responses.connect(websocket_connection_options={"proxy": None}) as connection:
        warm = finished(input=[{"role": "developer", "content": "Be brief."}], generate=False)
        assert provider.received == []
        first = finished(input="First", previous_response_id=warm.id)
        result = {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "wet"}
        second = finished(input=[result], previous_response_id=first.id)
    assert second.output_text == "Rain."
    assert all(
        word in provider.last.raw.decode()
        for word in ("Be brief.", "First", "wet", "Look it up." if model == "chat" else SIGNATURE)
    )
    assert site.record(second.id.removeprefix("resp_"), KEY)["continuation"] == "replay"
    assert site.http.get(f"/v1/responses/{second.id}", headers={"x-api-key": KEY}).status_code == 404


def test_lanes_interleave_and_each_keeps_its_order(site, provider):
    slow = Raw([sse(REPLIES["chat"](Answer("Slow."))[1])], wait=1)
    provider.script(lambda received: slow if b"slow" in received.raw else Answer("Quick."))
    with opened(site) as socket:
        for lane, text in (("a", "slow"), ("a", "quick"), ("b", "quick")):
            send(socket, stream_id=lane, input=text)
        ends = [until_end(socket)[-1] for _ in range(3)]
    said = [(end["stream_id"], end["response"]["output"][0]["content"][0]["text"]) for end in ends]
    assert said == [("b", "Quick."), ("a", "Slow."), ("a", "Quick.")]


def test_errors_nest_and_the_connection_goes_on(site, provider):
    with opened(site) as socket:
        missed = turn(socket, previous_response_id="resp_none", stream_id="a")
        assert (missed["status"], missed["stream_id"], missed["error"]["code"]) == (
            400,
            "a",
            "previous_response_not_found",
        )
        assert turn(socket, stream_id="no spaces")["error"]["code"] == "invalid_stream_id"
        assert turn(socket, type="response.steer")["error"]["code"] == "steering_not_supported"
        assert turn(socket, background=True)["error"]["param"] == "background"
        socket.send("{")
        assert until_end(socket)[-1]["status"] == 400
        send(socket, seed=1, model="messages")
        assert until_end(socket)[0]["headers"]["x-candor-losses"] == "seed=dropped"


def test_a_failed_turn_evicts_its_parent_and_no_other_connection_has_it(site, provider):
    with opened(site) as socket, opened(site) as other:
        id = turn(socket)["response"]["id"]
        assert turn(other, previous_response_id=id)["error"]["code"] == "previous_response_not_found"
        provider.script(error(400))
        codes = [turn(socket, previous_response_id=id)["error"]["code"] for _ in "12"]
    assert codes == ["provider_rejected_request", "previous_response_not_found"]


def test_a_connection_has_32_named_lanes(site):
    with opened(site) as socket:
        ends = [turn(socket, stream_id=str(lane), generate=False) for lane in range(33)]
    assert (ends[-2]["type"], ends[-1]["error"]["code"]) == ("response.completed", "websocket_stream_limit_reached")


def test_a_connection_runs_16_turns_at_once_and_holds_64(site, provider):
    provider.script(Raw([], wait=120))
    with opened(site) as socket:
        for number in range(64):
            send(socket, stream_id=str(number % 32))
        servers.eventually(lambda: len(provider.received) >= 16)
        refused = turn(socket, stream_id="0")
        assert (refused["status"], refused["error"]["code"]) == (429, "rate_limit_exceeded")
        assert ask(site, model="none").status_code == 400  # time enough for a seventeenth to begin
        assert len(provider.received) == 16
    servers.eventually(lambda: all(sent.hung_up for sent in provider.received))


def test_a_waiting_turn_runs_once_another_has_ended(site, provider):
    provider.script(Raw([sse(REPLIES["chat"](Answer("Slow."))[1])], wait=0.2))
    with opened(site) as socket:
        for lane in range(20):
            send(socket, stream_id=str(lane))
        assert [until_end(socket)[-1]["type"] for _ in range(20)] == ["response.completed"] * 20


def test_a_connection_ends_after_its_lifetime(provider, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(configuration(provider.url)))

    def hurried(port):
        return [sys.executable, "-c", HURRIED, "serve", "--port", port, "--config", tmp_path / "config.json"]

    with servers.serve(command=hurried) as gateway, opened(gateway) as socket:
        [ended] = until_end(socket)
        assert (ended["status"], ended["error"]["code"]) == (400, "websocket_connection_limit_reached")
        with pytest.raises(ConnectionClosedOK):
            socket.recv(20)


def test_a_lane_remembers_every_turn_and_another_lane_can_branch_from_it(site, provider):
    def said():
        return [message["content"] for message in provider.last.body["messages"]]

    with opened(site) as socket:
        id = turn(socket, input="One")["response"]["id"]
        id = turn(socket, input="Two", previous_response_id=id)["response"]["id"]
        turn(socket, input="Aside", previous_response_id=id, stream_id="other")
        assert said() == ["One", "Fine.", "Two", "Fine.", "Aside"]
        turn(socket, input="Three", previous_response_id=id)
        assert said() == ["One", "Fine.", "Two", "Fine.", "Three"]


def test_closing_stops_the_providers_call(site, provider):
    provider.script(Raw([], wait=120))
    with opened(site) as socket:
        send(socket)
        servers.eventually(lambda: provider.received)
    servers.eventually(lambda: provider.last.hung_up)


def test_a_key_is_checked_at_the_handshake_and_on_every_turn(site, provider):
    with pytest.raises(InvalidStatus) as caught:
        opened(site, "sk-wrong")
    assert caught.value.response.status_code in (401, 403)
    key = "sk-made-up-soon-disabled-0123456789"
    site.apply({"tenants": [{"name": "socket", "keys": [{"name": "main", "secret": key}]}]})
    servers.eventually(lambda: site.http.get("/v1/models", headers={"x-api-key": key}).is_success)
    with opened(site, key) as socket:
        assert turn(socket)["type"] == "response.completed"
        site.apply({"tenants": [{"name": "socket", "disabled": True}]})
        servers.eventually(lambda: turn(socket).get("status") == 401)
