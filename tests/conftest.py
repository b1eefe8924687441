import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from tests import cluster as clusters
from tests import servers
from tests.calls import configuration
from tests.provider import Provider

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def running_provider():
    provider = Provider()
    yield provider
    provider.stop()


@pytest.fixture
def provider(running_provider):
    running_provider.script()
    return running_provider


@pytest.fixture(scope="session")
def gateway(running_provider):
    """Shared, on SQLite. A test that changes its configuration starts its own."""
    with servers.serve(configuration(running_provider.url)) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server


@pytest.fixture(scope="session")
def cluster(postgres, running_provider):
    """Shared. A test may add tenants and models of its own, and changes no others."""
    with clusters.cluster(postgres, configuration(running_provider.url)) as cluster:
        yield cluster
        assert "Traceback" not in "".join(gateway.output() for gateway in cluster.gateways) + cluster.log.read_text()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    env = servers.environment(tmp_path_factory.mktemp("browser"))
    path = servers.program("chromium", "chromium-browser")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, env=env, args=["--no-sandbox"])
        yield browser
        browser.close()
