"""What is measured: each gateway is one worker on the first core. The load and the provider share the last."""

import os
import shlex
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.work import Work
from tests import calls, servers

IDLE_SECONDS = 10
CORES = sorted(os.sched_getaffinity(0))
UPSTREAM_MODELS = {
    "chat": "gpt-4.1",
    "responses": "gpt-5",
    "messages": "claude-sonnet-4-5",
    "gemini": "gemini-3-pro-preview",
}
# Every kind of limit is checked, and none is reached.
LIMITS = {
    "requests_per_minute": 10**7,
    "tokens_per_minute": 2 * 10**9,
    "concurrent_requests": 1000,
    "budget_usd": 10**6,
}


@dataclass(eq=False)
class Gateway:
    name: str
    url: str
    pid: int | None = None  # None for the provider itself
    provider_url: str = ""
    records: bool = False
    idle_share: float = 0  # of a core. Waiting for the jobs to catch up is not charged with it.

    def address(self, work: Work) -> tuple[str, bytes, dict[str, str]]:
        headers = {"authorization": f"Bearer {calls.KEY}", "content-type": "application/json"}
        body = work.body
        if self.name == "portkey":  # it has no configuration: each request names its route
            vendor = "openai" if work.provider == "chat" else "anthropic"
            headers |= {"x-portkey-provider": vendor, "x-portkey-custom-host": f"{self.provider_url}/v1"}
            body = body.replace(f"m-{work.provider}".encode(), UPSTREAM_MODELS[work.provider].encode(), 1)
        return self.url + work.path, body, headers

    def _processes(self) -> Iterator[list[str]]:
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                fields = path.read_text().rpartition(") ")[2].split()
                if int(fields[3]) == self.pid:  # its session, so its whole tree
                    yield fields

    def cpu_seconds(self) -> float:
        return sum(int(ticks) for fields in self._processes() for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return sum(int(fields[21]) for fields in self._processes()) * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def on_first_core() -> Iterator[None]:
    """For the processes that are started meanwhile."""
    os.sched_setaffinity(0, CORES[:1])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES[-1:])


@contextmanager
def listening(name: str, command: str, provider_url: str = "") -> Iterator[Gateway]:
    """The command may hold {port} and {provider}."""
    port = servers.free_port()
    words = [word.format(port=port, provider=provider_url) for word in shlex.split(command)]
    with tempfile.TemporaryDirectory() as home:
        env = servers.environment(home, PEER_KEY=calls.KEY)
        with servers.running(words, Path(home, "log"), env=env, cwd=servers.ROOT) as process:
            servers.eventually(lambda: process.poll() is not None or servers.listening(port), 600)
            if process.poll() is not None:
                sys.exit(f"{name} did not start:\n{Path(home, 'log').read_text()}")
            yield Gateway(name, f"http://127.0.0.1:{port}", process.pid, provider_url)


def configuration(provider_url: str, limits: bool = True) -> dict[str, list[dict[str, object]]]:
    config = calls.configuration(provider_url)
    config["models"] = [
        {
            "name": f"m-{name}",
            "deployments": [{"provider": name, "upstream_model": model, "pricing": {"input": 1, "output": 4}}],
        }
        for name, model in UPSTREAM_MODELS.items()
    ]
    if limits:
        config["tenants"][0]["keys"][0]["limits"] = LIMITS
    return config


@contextmanager
def candor(config: dict[str, list[dict[str, object]]], name: str = "candor", **env: str) -> Iterator[Gateway]:
    with servers.serve(config, env=env) as served:
        gateway = Gateway(name, served.url, served.process.pid, records=True)
        time.sleep(1)
        before = gateway.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        gateway.idle_share = (gateway.cpu_seconds() - before) / IDLE_SECONDS
        yield gateway
