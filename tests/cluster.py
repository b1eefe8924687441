"""The deployment of many processes: two gateways, Postgres, Redis, a Celery worker and beat."""

import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests import servers


@dataclass
class Cluster:
    gateways: list
    env: dict  # what another process needs to join
    log: Path  # Celery's


def joining(database_url, redis_url):
    return {"DATABASE_URL": database_url, "REDIS_URL": redis_url, "CANDOR_SECRET_KEY": servers.SECRET_KEY}


@contextmanager
def celery(role, env, log):
    flags = ["--concurrency", 1, "--without-mingle", "--without-gossip"] if role == "worker" else []
    with tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "celery", "-A", "gateway.celery", role, *flags]
        with servers.running(command, log, cwd=servers.ROOT, env=servers.environment(home, **env)) as process:
            yield process


@contextmanager
def cluster(postgres, config, **more):
    with ExitStack() as stack:
        log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        env = joining(postgres.new_database(), stack.enter_context(servers.redis())) | more
        first = stack.enter_context(servers.serve(config, env=env))
        for role in ("worker", "beat"):
            stack.enter_context(celery(role, env, log))
        yield Cluster([first, stack.enter_context(servers.serve(env=env))], env, log)
