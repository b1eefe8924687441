"""Where Celery's defaults on Redis are wrong for Candor."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest
from redis import Redis

from tests import cluster as clusters
from tests import servers
from tests.calls import configuration
from tests.provider import Raw
from tests.sdks import openai_client

PUBLISH = "from gateway.celery import run_response; run_response.apply_async(['none'], retry=False)"


def publish(redis_url, home):
    """The error that it ends with, if any."""
    env = servers.environment(home, REDIS_URL=redis_url)
    done = subprocess.run([sys.executable, "-c", PUBLISH], cwd=servers.ROOT, env=env, capture_output=True, timeout=120)
    return done.stderr.decode().splitlines()[-1] if done.returncode else ""


@pytest.fixture
def redis_on_tls(tmp_path):
    """Its certificate is its own, so nobody trusts it unasked."""
    port, key, certificate = servers.free_port(), tmp_path / "key", tmp_path / "certificate"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis -addext"
    arguments = [*request.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([servers.program("openssl"), *arguments], env={}, check=True, capture_output=True)
    command = [servers.program("redis-server"), "--bind", "127.0.0.1", "--port", 0, "--tls-port", port, "--save", ""]
    command += ["--tls-auth-clients", "no", "--tls-key-file", key, "--tls-cert-file", certificate]
    with servers.running(command, tmp_path / "log", cwd=tmp_path, env={}):
        servers.eventually(lambda: servers.listening(port))
        yield f"rediss://127.0.0.1:{port}/0", certificate


def test_the_brokers_certificate_is_checked(redis_on_tls, tmp_path):
    url, certificate = redis_on_tls
    assert "CERTIFICATE_VERIFY_FAILED" in publish(url, tmp_path)
    assert publish(f"{url}?ssl_ca_certs={certificate}", tmp_path) == ""


def test_a_silent_broker_does_not_hold_a_request_for_ever(tmp_path):
    with servers.redis() as url, closing(Redis.from_url(url)) as redis:
        os.kill(redis.info()["process_id"], signal.SIGSTOP)
        assert publish(url, tmp_path).startswith("kombu.exceptions.OperationalError")


def test_a_busy_worker_leaves_the_next_response_to_another(postgres, provider, tmp_path):
    provider.script(Raw([], wait=120))
    with servers.redis() as url, closing(Redis.from_url(url)) as redis:
        env = clusters.joining(postgres.new_database(), url)
        with servers.serve(configuration(provider.url), env=env) as gateway:
            for _ in range(2):
                openai_client(gateway).responses.create(model="chat", input="Hi", background=True)
            with clusters.celery("worker", env, tmp_path / "log"):
                servers.eventually(lambda: provider.received, 60)
                assert redis.llen("candor-responses") == 1
