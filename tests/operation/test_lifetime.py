"""Starting, following changes, stopping, dying, and coming back."""

import json
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests import servers
from tests.calls import KEY, PROVIDER_KEY, ask, configuration, request
from tests.operation.admin import first_password, log_in
from tests.provider import Raw, error
from tests.replies import REPLIES, Answer, sse
from tests.servers import eventually

NEW_SECRET_KEY = servers.SECRET_KEY[::-1]


def slow_stream(seconds):
    frames = [sse([frame]) for frame in REPLIES["chat"](Answer("One two three."))[1]]
    return Raw([*frames[:2], seconds, *frames[2:]])


@contextmanager
def streaming(gateway):
    path, body = request("chat", stream=True)
    with gateway.http.stream("POST", path, json=body, headers={"x-api-key": KEY}) as response:
        yield response


def test_sigterm_lets_a_stream_finish_and_takes_no_more(provider, tmp_path):
    provider.script(slow_stream(2))
    with servers.serve(configuration(provider.url), home=tmp_path) as gateway, streaming(gateway) as response:
        gateway.process.send_signal(signal.SIGTERM)
        eventually(lambda: not servers.listening(httpx.URL(gateway.url).port))
        assert response.read().endswith(b"data: [DONE]\n\n")
        gateway.process.wait(20)
        record = json.loads(gateway.run("request", response.headers["x-request-id"]).stdout)
    assert record["state"] == "completed"


def test_a_stream_that_outlasts_the_drain_is_cut_and_recorded(provider, tmp_path):
    provider.script(slow_stream(60))
    with servers.serve(configuration(provider.url), "--drain", 0, home=tmp_path) as gateway:
        with streaming(gateway) as response, pytest.raises(httpx.RemoteProtocolError):
            gateway.process.send_signal(signal.SIGTERM)
            response.read()
        gateway.process.wait(20)
    with servers.serve(home=tmp_path) as gateway:
        assert gateway.record(response, KEY)["state"] == "disconnected"


def test_records_survive_an_outage_and_then_kill_9(provider, tmp_path):
    with servers.postgres() as postgres:
        env = servers.on_postgres(postgres)
        with servers.serve(configuration(provider.url), env=env, home=tmp_path) as gateway:
            postgres.stop()
            through_outage = ask(gateway)
            assert through_outage.is_success
            assert gateway.http.get("/api/tenants").json()["error"]["code"] == "database_unavailable"
            postgres.start()
            assert gateway.record(through_outage, KEY)["state"] == "completed"

            postgres.stop()
            answered = [ask(gateway) for _ in range(20)]
            provider.script(slow_stream(60))
            with streaming(gateway) as unfinished:
                gateway.process.kill()
        postgres.start()
        with servers.serve(env=env, home=tmp_path) as gateway:
            assert {gateway.record(response, KEY)["state"] for response in answered} == {"completed"}
            assert gateway.record(unfinished, KEY)["state"] == "disconnected"
            assert "Password" not in gateway.output()


def test_servers_that_start_together_migrate_once_and_all_follow_a_change(provider, postgres):
    with servers.redis() as redis, ExitStack() as stack, ThreadPoolExecutor(3) as threads:
        env = servers.on_postgres(postgres) | {"REDIS_URL": redis}
        starts = [servers.serve(configuration(provider.url), env=env) for _ in range(3)]
        gateways = list(threads.map(stack.enter_context, starts))
        output = "".join(gateway.output() for gateway in gateways)
        assert (output.count("Password:"), output.count("added tenant plum"), "Traceback" in output) == (1, 1, False)
        assert all(ask(gateway).is_success for gateway in gateways)

        gateways[0].apply({"tenants": [{"name": "plum", "disabled": True}]})
        time.sleep(2)  # the promise itself
        assert [ask(gateway).status_code for gateway in gateways] == [401] * 3


def test_the_secret_key_is_replaced_and_a_backup_restored(provider, tmp_path):
    with servers.serve(configuration(provider.url), home=tmp_path) as gateway:
        before, password = ask(gateway), first_password(gateway)
        gateway.record(before, KEY)
        assert "with the secret key" in gateway.run("backup", tmp_path / "copy" / "candor").stdout
    with servers.serve(home=tmp_path / "copy") as restored:
        assert restored.record(before, KEY)["state"] == "completed"
        assert ask(restored).is_success
        assert log_in(restored.http, "admin", password).is_redirect

    new = {"CANDOR_SECRET_KEY": NEW_SECRET_KEY}
    for command in (["serve", "--port", servers.free_port()], ["reencrypt"]):
        refused = servers.candor(*command, env=gateway.env | new)
        assert (refused.returncode, "CANDOR_OLD_SECRET_KEYS" in refused.stderr) == (1, True)
    both = gateway.env | new | {"CANDOR_OLD_SECRET_KEYS": (gateway.home / "secret-key").read_text()}
    assert "routing.Provider.encrypted_key: 4 re-encrypted" in servers.candor("reencrypt", env=both).stdout
    with servers.serve(env=new, home=tmp_path) as rotated:
        assert ask(rotated).is_success
        assert provider.last.headers["authorization"] == f"Bearer {PROVIDER_KEY}"


@pytest.mark.parametrize(
    "server", ["-m daphne --port {} gateway.asgi:application", "manage.py runserver --noreload {}"]
)
def test_daphne_serves_too(provider, tmp_path, server):
    (tmp_path / "candor.yaml").write_text(json.dumps(configuration(provider.url)))
    servers.candor("apply", tmp_path / "candor.yaml", env=servers.environment(tmp_path))
    with servers.serve(home=tmp_path, command=lambda port: [sys.executable, *server.format(port).split()]) as gateway:
        response = ask(gateway, "messages", stream=True)
        assert "message_stop" in response.text
        assert gateway.record(response, KEY)["state"] == "completed"
        assert gateway.http.get("/admin/login/").is_success


def test_a_failure_is_logged_as_json_with_its_request_id_and_no_text(gateway, provider):
    provider.script(error(401, f"bad key {PROVIDER_KEY}"))
    id = ask(gateway, model="gemini", text="a private question").headers["x-request-id"]
    [line] = [json.loads(line) for line in gateway.output().splitlines() if id in line]
    assert (line["level"], line["request_id"], line["status"], line["model"]) == ("warning", id, 502, "gemini")
    assert not [secret for secret in (KEY, PROVIDER_KEY, "private question") if secret in gateway.output()]
