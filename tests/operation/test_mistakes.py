"""An ordinary mistake gets one line that names its cure."""

import socket

import httpx
import pytest

from tests import servers
from tests.operation.admin import log_in

COMMANDS = ("apply", "backup", "export", "import", "key", "provider", "reencrypt", "request", "serve", "token")
ON_POSTGRES = {"CANDOR_SECRET_KEY": servers.SECRET_KEY}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


def complaint(home, *arguments, **env):
    done = servers.candor(*arguments, env=servers.environment(home, **env))
    assert done.returncode != 0
    [line] = done.stderr.splitlines()
    return line


def test_the_overview_explains_every_command(home):
    listed = dict(
        line.split(None, 1)
        for line in servers.candor(env=servers.environment(home)).stdout.splitlines()
        if line[:2] == "  "
    )
    assert set(COMMANDS) <= set(listed)
    assert all(text.endswith(".") for text in listed.values())


@pytest.mark.parametrize(
    ("arguments", "env", "cure"),
    [
        ("serve --workers 2", {}, "Set REDIS_URL"),
        ("apply absent.yaml", {}, "absent.yaml cannot be read"),
        ("request 123", {}, "No request has the ID"),
        ("token create", {}, "candor createsuperuser"),
        ("provider add anthropic", {}, "ANTHROPIC_API_KEY is not set"),
        ("import litellm pyproject.toml", {}, "pyproject.toml"),
        ("backup tests", {}, "Name a new folder"),
        ("serve", {"DATABASE_URL": "postgres://127.0.0.1/candor"}, "CANDOR_SECRET_KEY is not set"),
        ("serve", ON_POSTGRES | {"DATABASE_URL": "127.0.0.1:5432"}, "must look like postgres://"),
        ("serve", ON_POSTGRES | {"DATABASE_URL": "postgres://me:a/b@127.0.0.1/candor"}, "Percent-encode"),
        ("serve", {"REDIS_URL": "127.0.0.1"}, "must look like redis://"),
        ("serve", {"CANDOR_PUBLIC_URL": "llm.example.com"}, "must look like https://"),
        ("serve", {"CANDOR_STORAGE_DAYS": "30d"}, "CANDOR_STORAGE_DAYS must be a whole number"),
        ("serve", {"CANDOR_HOME": "pyproject.toml"}, "Set CANDOR_HOME"),
    ],
)
def test_a_mistake_gets_its_cure(home, arguments, env, cure):
    assert cure in complaint(home, *arguments.split(), **env)


def test_a_port_that_is_taken(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in complaint(home, "serve", "--port", taken.getsockname()[1])


def test_a_database_that_is_away(home):
    url = f"postgres://candor:made-up-password@127.0.0.1:{servers.free_port()}/candor"
    line = complaint(home, "export", **ON_POSTGRES, DATABASE_URL=url)
    assert "Check DATABASE_URL" in line
    assert "made-up-password" not in line


def test_a_redis_that_is_away(home):
    url = f"redis://:made-up-password@127.0.0.1:{servers.free_port()}/0"
    line = complaint(home, "serve", "--port", servers.free_port(), REDIS_URL=url)
    assert ("Check REDIS_URL" in line, "made-up-password" in line) == (True, False)


def test_a_second_server_without_redis(gateway):
    done = gateway.run("serve", "--port", servers.free_port())
    assert (done.returncode, "set REDIS_URL" in done.stderr) == (1, True)


def test_an_operator_can_be_made_before_the_first_start(tmp_path):
    arguments = ("createsuperuser", "--noinput", "--username", "first", "--email", "first@example.com")
    done = servers.candor(*arguments, env=servers.environment(tmp_path))
    assert (done.returncode, done.stdout) == (0, "Superuser created successfully.\n")


def test_variables_are_read_as_they_were_meant(home):
    given = {"CANDOR_SECRET_KEY": "$made-up", "CANDOR_OLD_SECRET_KEYS": "$one, two", "CANDOR_ALLOWED_HOSTS": ""}
    script = "from gateway.settings import *; print(SECRET_KEY, SECRET_KEY_FALLBACKS, ALLOWED_HOSTS, STORAGE_DAYS)"
    done = servers.candor("shell", "-v0", "-c", script, env=servers.environment(home, **given, CANDOR_STORAGE_DAYS=""))
    assert done.stdout == "$made-up ['$one', 'two'] ['*'] 30\n"


def test_a_proxy_that_the_server_was_not_told_of(gateway):
    with httpx.Client(base_url=gateway.url, trust_env=False, timeout=30) as http:
        response = log_in(http, "admin", "any", origin="https://llm.example.com")
    assert (response.status_code, "set CANDOR_PUBLIC_URL" in response.text) == (403, True)
