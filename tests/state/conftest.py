import pytest

from tests import servers
from tests.calls import FORMATS, PROVIDER_KEY, configuration
from tests.sdks import openai_client

FORGETFUL_KEY = "sk-made-up-stores-nothing-0123456789"


def additions(url):
    """A provider that continues responses itself, with one of another protocol behind it."""
    holder = {"provider": "holder", "upstream_model": "gpt-5", "capabilities": {"stored_state": True}}
    backup = {"provider": "messages", "upstream_model": "claude-sonnet-4-5", "priority": 1}
    return {
        "providers": [
            {"name": "holder", "base_url": f"{url}/holder", "api_key": PROVIDER_KEY, "formats": [FORMATS["responses"]]}
        ],
        "models": [{"name": "held", "deployments": [holder]}, {"name": "held-or-not", "deployments": [holder, backup]}],
        "tenants": [{"name": "forgetful", "allow_storage": False, "keys": [{"name": "main", "secret": FORGETFUL_KEY}]}],
    }


def extended(gateways, url):
    gateways[0].apply(additions(url))
    for gateway in gateways:
        servers.eventually(
            lambda at=gateway: at.http.get("/v1/models", headers={"x-api-key": FORGETFUL_KEY}).is_success
        )
    return gateways[0]


@pytest.fixture(scope="package")
def alone(running_provider):
    with servers.serve(configuration(running_provider.url)) as gateway:
        yield extended([gateway], running_provider.url)
        assert "Traceback" not in gateway.output()


@pytest.fixture(scope="package")
def clustered(cluster, running_provider):
    return extended(cluster.gateways, running_provider.url)


@pytest.fixture(params=["alone", "clustered"])
def site(request):
    """A gateway on SQLite, then one on Postgres with Redis and Celery."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def client(site, provider):
    with openai_client(site) as client:
        yield client
