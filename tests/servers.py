"""Real processes on loopback, each with a clean environment and a home folder of its own."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from glob import glob
from pathlib import Path

import httpx
import pytest
import yaml

ROOT = Path(__file__).parents[1]
SECRET_KEY = "made-up-secret-key-for-tests-0123456789-abcdefghijklmnopqrstuvwxyz"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=20):
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(0.05)
    return result


def program(*patterns):
    for pattern in patterns:
        if found := shutil.which(pattern) or next(iter(sorted(glob(pattern))), None):
            return found
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{patterns[0]} is not installed")


def environment(home, **more):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "CANDOR_HOME": str(Path(home, "candor")), **more}


def candor(*arguments, env):
    command = [sys.executable, "manage.py", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)


@contextmanager
def running(command, log, **options):
    with open(log, "a") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass
class Gateway:
    url: str
    env: dict
    process: subprocess.Popen
    log: Path
    http: httpx.Client

    @property
    def home(self):
        return Path(self.env["CANDOR_HOME"])

    def output(self):
        return self.log.read_text()

    def run(self, *arguments):
        """A `candor` command on this gateway's data."""
        return candor(*arguments, env=self.env)

    def apply(self, config, *flags):
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            yaml.safe_dump(config, file)
            file.flush()
            done = self.run("apply", file.name, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def record(self, response, key):
        """The record of a request, given its response or its ID."""
        id = response if isinstance(response, str) else response.headers["x-request-id"]

        def fetch():
            found = self.http.get(f"/v1/requests/{id}", headers={"x-api-key": key})
            return found.is_success and found.json()

        return eventually(fetch)

    def ready(self):
        assert self.process.poll() is None, self.output()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success


@contextmanager
def serve(config=None, *flags, env=None, home=None, command=None):
    """`candor serve`. Give a second gateway the same `home` to share its data."""
    with tempfile.TemporaryDirectory() as scratch:
        port, log = free_port(), Path(scratch, "log")
        env = environment(home or scratch, **env or {})
        if config:
            Path(scratch, "config.yaml").write_text(yaml.safe_dump(config))
            flags = (*flags, "--config", Path(scratch, "config.yaml"))
        command = command(port) if command else [sys.executable, "manage.py", "serve", "--port", port, *flags]
        url = f"http://127.0.0.1:{port}"
        with (
            running(command, log, cwd=ROOT, env=env) as process,
            httpx.Client(base_url=url, trust_env=False, timeout=60) as http,
        ):
            gateway = Gateway(url, env, process, log, http)
            eventually(gateway.ready, 300)
            yield gateway


class Postgres:
    def __init__(self, folder):
        self.port, self._folder = free_port(), folder
        self.programs = Path(program("initdb", "/usr/lib/postgresql/*/bin/initdb")).resolve().parent
        # Postgres refuses to run as root.
        self._user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if self._user:
            os.chown(folder, self._user, -1)
        self._run("initdb", "--username=candor", "--auth=trust", "--encoding=UTF8", "--no-sync")

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k {self._folder} -c fsync=off"
        self._run("pg_ctl", "start", "--wait", "--log", f"{self._folder}/log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate", check=False)

    def new_database(self):
        name = f"candor_{os.urandom(4).hex()}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "candor", name)
        return f"postgres://candor@127.0.0.1:{self.port}/{name}"

    def _run(self, name, *arguments, check=True):
        env = {"PGDATA": f"{self._folder}/data"}
        command = [self.programs / name, *arguments]
        subprocess.run(command, env=env, cwd=self._folder, user=self._user, check=check, stdout=subprocess.DEVNULL)


@contextmanager
def postgres():
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


def on_postgres(server):
    """The environment of a gateway with a new database there."""
    return {"DATABASE_URL": server.new_database(), "CANDOR_SECRET_KEY": SECRET_KEY}


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def redis(port=None):
    """Yields its URL. It keeps nothing on disk, so a second one on the same port starts empty."""
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder:
        command = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
        with running(command, Path(folder, "log"), cwd=folder, env={}):
            eventually(lambda: listening(port))
            yield f"redis://127.0.0.1:{port}/0"
