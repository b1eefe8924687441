import re

import httpx
import pytest

from tests import servers
from tests.admin.stories import Scene, setting


def log_in(gateway, username="admin", password=None):
    """An HTTP client with a session, whose posts pass the check against forgery."""
    client = httpx.Client(base_url=gateway.url, trust_env=False, timeout=60)
    client.get("/admin/login/")
    client.headers["x-csrftoken"] = client.cookies["csrftoken"]
    answer = client.post("/admin/login/", data={"username": username, "password": password or password_of(gateway)})
    assert answer.status_code == 302, answer.text
    client.headers["x-csrftoken"] = client.cookies["csrftoken"]
    return client


def password_of(gateway):
    return re.search(r"Password: (\S+)", gateway.output())[1]


@pytest.fixture(scope="module")
def gateway(running_provider):
    """Each module's own, since these tests change the configuration."""
    with servers.serve(setting(running_provider.url)) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


@pytest.fixture(scope="module")
def operator(gateway):
    client = log_in(gateway)
    yield client
    client.close()


@pytest.fixture
def scene(gateway, provider):
    return Scene(gateway, provider)
