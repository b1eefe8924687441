"""docker-compose.yml without Docker: its own commands, variables and health checks, as plain processes.

Only the addresses change, to free ports on loopback. Postgres is the tests' own, since its image has no command.
"""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests import servers
from tests.calls import KEY, OTHER_KEY, ask, configuration
from tests.money.accounts import sql
from tests.operation.pages import example
from tests.provider import Raw
from tests.servers import ROOT, eventually

COMPOSE, DOCKERFILE = (ROOT / "docker-compose.yml").read_text(), (ROOT / "Dockerfile").read_text()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres, running_provider):
    folder, port, redis_port = tmp_path_factory.mktemp("compose"), servers.free_port(), servers.free_port()
    path = [str(Path(sys.executable).parent), str(postgres.programs), os.environ["PATH"]]
    base = servers.environment(folder, PATH=os.pathsep.join(path), PYTHONPATH=str(ROOT))
    subprocess.run(
        ["bash", "-ec", example("operation.md", "sh", "> .env").partition("docker")[0]],
        cwd=folder,
        env=base,
        check=True,
    )
    dotenv = dict(line.split("=") for line in (folder / ".env").read_text().split())
    database = postgres.new_database().rpartition("@")[2]
    here = {"postgres:5432/candor": database, "redis:6379": f"127.0.0.1:{redis_port}", "0.0.0.0": "127.0.0.1"}
    here |= {"8000": port, "5432": postgres.port, "6379": redis_port}

    def local(text):
        text = re.sub("|".join(map(re.escape, here)), lambda found: str(here[found[0]]), text)
        return re.sub(r"\$\{(\w+)[^}]*\}", lambda found: dotenv[found[1]], text)

    services = yaml.safe_load(local(COMPOSE))["services"]
    services["gateway"]["healthcheck"] = {"test": ["CMD", *json.loads(local(re.search(r" CMD (.*)", DOCKERFILE)[1]))]}
    env = {name: base | dotenv | service["environment"] for name, service in services.items()}

    def healthy(name):
        check = services[name]["healthcheck"]["test"][1:]
        return subprocess.run(check, env=env[name], cwd=folder, capture_output=True).returncode == 0

    with ExitStack() as running, httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as http:
        processes = {}
        for name in ("redis", "gateway", "worker", "responder", "beat"):
            for needed in services[name].get("depends_on", ()):
                eventually(lambda needed=needed: healthy(needed), 90)
            started = servers.running(services[name]["command"], folder / name, cwd=folder, env=env[name])
            processes[name] = running.enter_context(started)
        gateway = servers.Gateway(str(http.base_url), env["gateway"], processes["gateway"], folder / "gateway", http)
        gateway.apply(configuration(running_provider.url))
        yield SimpleNamespace(gateway=gateway, healthy=healthy, token=dotenv["CANDOR_METRICS_TOKEN"], folder=folder)


def sample(stack, name, **labels):
    text = stack.gateway.http.get("/metrics", headers={"authorization": f"Bearer {stack.token}"}).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def workers_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return [int(pid) for pid in children if "spawn_main" in Path(f"/proc/{pid}/cmdline").read_text()]


def test_no_secret_has_a_default_and_nothing_runs_as_root():
    variables = set(re.findall(r"\$\{(\w+)", COMPOSE))
    assert variables == set(re.findall(r"\$\{(\w+):\?", COMPOSE))
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.M) == ["10001"]


def test_a_request_reaches_the_usage_report_through_beat_and_the_worker(stack, provider):
    gateway = stack.gateway
    eventually(lambda: ask(gateway).is_success)
    headers = {"authorization": f"Bearer {gateway.run('token', 'create').stdout.strip()}"}
    [usage] = eventually(lambda: gateway.http.get("/api/usage?since=2020-01-01", headers=headers).json(), 90)
    assert (usage["tenant_name"], usage["requests"]) == ("plum", 1)
    assert stack.healthy("worker")
    assert "Traceback" not in "".join((stack.folder / name).read_text() for name in ("gateway", "worker", "beat"))


def test_metrics_add_up_over_workers_and_outlive_one(stack, provider):
    gateway, close = stack.gateway, {"connection": "close"}
    workers = workers_of(gateway.process)
    assert len(workers) == 2
    gateway.http.get("/healthz", headers=close)
    for paused in workers:  # so that each of the two serves some
        os.kill(paused, signal.SIGSTOP)
        try:
            eventually(lambda: ask(gateway, model="messages", headers=close).is_success)
            assert ask(gateway, key="wrong", headers=close).status_code == 401
        finally:
            os.kill(paused, signal.SIGCONT)
    os.kill(workers[0], signal.SIGKILL)
    assert sample(stack, "candor_requests_total", model="messages", state="completed") == 2
    assert sample(stack, "candor_tokens_total", model="messages", direction="output") == 60
    assert sample(stack, "candor_request_seconds_count", model="messages") == 2
    assert sample(stack, "candor_refused_keys_total", reason="invalid") >= 2
    assert gateway.http.get("/metrics", headers={"authorization": f"Bearer {KEY}"}).status_code == 401


def test_background_responses_do_not_hold_up_the_periodic_jobs(stack, provider):
    gateway, headers = stack.gateway, {"x-api-key": OTHER_KEY}
    provider.script(Raw([], wait=120))
    jobs = [ask(gateway, "responses", key=OTHER_KEY, background=True, store=True).json()["id"] for _ in range(3)]
    eventually(lambda: len(provider.received) == 2, 60)
    ask(gateway, model="absent", key=OTHER_KEY)
    used = (
        "SELECT 1 FROM telemetry_rollup r JOIN accounts_tenant t ON t.id = tenant_id WHERE name = 'fig' AND errors > 0"
    )
    eventually(lambda: sql(gateway.env, used), 40)
    assert all(gateway.http.post(f"/v1/responses/{id}/cancel", headers=headers).is_success for id in jobs[::-1])


def test_a_dump_restores_into_an_empty_database(stack, postgres):
    env, fresh = stack.gateway.env, {"DATABASE_URL": postgres.new_database()}
    for command, more in (("pg_dump", {}), ("pg_restore", fresh)):
        subprocess.run(
            ["sh", "-ec", example("operation.md", "sh", command)], env=env | more, cwd=stack.folder, check=True
        )
    exported = servers.candor("export", env=env | fresh).stdout
    assert "plum" in exported
    assert exported == stack.gateway.run("export").stdout
