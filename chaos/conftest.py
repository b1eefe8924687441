from itertools import chain

import pytest

from chaos.setting import Deployment, configuration
from gateway.serving.connections import allow_many
from tests import servers
from tests.conftest import provider, running_provider  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run each scenario at its full size")


def pytest_configure():
    allow_many()  # this process holds the other end of every connection


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for report in chain(*map(terminalreporter.getreports, ("passed", "xfailed", "failed"))):
        for name, value in report.user_properties:
            terminalreporter.line(f"{report.head_line}: {name} {value}")


@pytest.fixture(scope="session")
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="module")
def gateway(running_provider):  # noqa: F811
    """One worker on SQLite."""
    with servers.serve(configuration(running_provider.url)) as gateway:
        yield gateway
        assert "Traceback" not in gateway.output()


@pytest.fixture(scope="module")
def deployment(running_provider, tmp_path_factory):  # noqa: F811
    """Postgres, Redis and one server, which a scenario may break if it puts them back."""
    with Deployment(running_provider.url, tmp_path_factory.mktemp("deployment")) as deployment:
        yield deployment
