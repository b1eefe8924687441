import os
import signal

import openai
import pytest

from tests import cluster as clusters
from tests import servers
from tests.calls import KEY, PROTOCOLS, configuration
from tests.provider import Raw, error
from tests.replies import REPLIES, Answer, sse
from tests.sdks import openai_client


def ended(client, id):
    return servers.eventually(
        lambda: (now := client.responses.retrieve(id)).status not in ("queued", "in_progress") and now, 60
    )


@pytest.mark.parametrize("model", PROTOCOLS)
def test_a_background_response_is_queued_finishes_and_can_be_continued(site, client, provider, model):
    queued = client.responses.create(model=model, input="First", background=True)
    assert (queued.status, queued.output) == ("queued", [])
    done = ended(client, queued.id)
    assert (done.status, done.output_text, done.background) == ("completed", "Fine.", True)
    assert site.record(queued.id.removeprefix("resp_"), KEY)["usage"]["output_tokens"] == 30
    client.responses.create(model=model, input="Second", previous_response_id=queued.id)
    assert b"First" in provider.last.raw
    assert b"background" not in provider.received[0].raw


def test_a_failure_is_its_final_status_and_bad_input_is_refused_at_once(client, provider):
    provider.script(error(400, "too wide"))
    failed = ended(client, client.responses.create(model="chat", input="Hi", background=True).id)
    assert (failed.status, failed.error.message) == ("failed", "too wide")
    for wrong in ({"model": "none"}, {"store": False}):
        with pytest.raises(openai.BadRequestError):
            client.responses.create(**{"model": "chat", "input": "Hi", "background": True} | wrong)


@pytest.mark.parametrize("way", ["cancel", "delete"])
def test_cancel_and_delete_stop_the_providers_call(client, provider, way):
    provider.script(Raw([], wait=120))
    id = client.responses.create(model="chat", input="Hi", background=True).id
    servers.eventually(lambda: provider.received, 60)
    assert client.responses.retrieve(id).status == "in_progress"
    getattr(client.responses, way)(id)
    servers.eventually(lambda: provider.last.hung_up)
    if way == "cancel":
        assert client.responses.cancel(id).status == "cancelled"


def test_a_background_stream_runs_and_cannot_be_resumed(client):
    *_, last = client.responses.create(model="messages", input="Hi", background=True, stream=True)
    assert client.responses.retrieve(last.response.id).output_text == "Fine."
    with pytest.raises(openai.BadRequestError, match="cannot be resumed"):
        client.responses.retrieve(last.response.id, stream=True, starting_after=1)


def test_a_background_stream_goes_on_when_its_client_leaves(client, provider):
    events = REPLIES["chat"](Answer("word" * 12))[1]
    provider.script(Raw([step for event in events for step in (sse([event]), 0.03)]))
    with client.responses.create(model="chat", input="Hi", background=True, stream=True) as stream:
        id = next(stream).response.id
    assert ended(client, id).output_text == "word" * 12


def test_a_job_whose_worker_died_fails_and_is_never_run_again(postgres, provider, tmp_path):
    provider.script(Raw([], wait=120))
    with servers.redis() as redis:
        env = clusters.joining(postgres.new_database(), redis)
        with servers.serve(configuration(provider.url), env=env) as gateway:
            client = openai_client(gateway)
            id = client.responses.create(model="chat", input="Hi", background=True).id
            with clusters.celery("worker", env, tmp_path / "log") as worker:
                servers.eventually(lambda: provider.received, 60)
                os.killpg(worker.pid, signal.SIGKILL)
            delivered_again = gateway.run(
                "shell", "-c", f"from gateway.celery import run_response; run_response({id!r})"
            )
            assert delivered_again.returncode == 0, delivered_again.stderr
            assert (ended(client, id).status, len(provider.received)) == ("failed", 1)
