import re

import httpx
import pytest

from tests import servers
from tests.admin.stories import Scene, setting
from tests.operation import admin


def session(gateway, username="admin", password=None):
    """An HTTP client with a session, whose posts pass the check against forgery."""
    client = httpx.Client(base_url=gateway.url, trust_env=False, timeout=60)
    assert admin.log_in(client, username, password or admin.first_password(gateway)).status_code == 302
    client.headers["x-csrftoken"] = client.cookies["csrftoken"]
    return client


def errors_in(gateway):
    """Django logs a traceback for each refusal too."""
    lines = gateway.output().splitlines()
    return [line for line in lines if "Traceback" in line and not re.search("PermissionDenied|django.security", line)]


@pytest.fixture(scope="module")
def gateway(running_provider):
    """Each module's own, since these tests change the configuration."""
    with servers.serve(setting(running_provider.url)) as gateway:
        yield gateway
        assert errors_in(gateway) == []


@pytest.fixture(scope="module")
def operator(gateway):
    client = session(gateway)
    yield client
    client.close()


@pytest.fixture
def scene(gateway, provider):
    return Scene(gateway, provider)


def add(client, kind, **fields):
    """Posts a row's form, as in `add(operator, "accounts/tenant", name="oak")`."""
    usual = {"budget_period": "month", "loss_policy": "declare", "_save": ""}
    return client.post(f"/admin/{kind}/add/", data=usual | fields)


def secret_in(response):
    return re.search(r'<code id="secret">(.+?)</code>', response.text)[1]


def member(gateway, operator, username, tenant, role):
    password = secret_in(add(operator, "accounts/member", username=username, tenant=tenant, role=role))
    return session(gateway, username, password)
