from dataclasses import dataclass, field

import pytest

from tests import servers
from tests.calls import KEY, OTHER_KEY, ask, configuration


@dataclass
class Site:
    """Two tenants with a request each. The outsider is the admin of fig; the admin and the viewer belong to plum."""

    gateway: servers.Gateway
    tokens: dict = field(default_factory=dict)
    passwords: dict = field(default_factory=dict)

    def call(self, role, method, path, body=None, **options):
        headers = {"authorization": f"Bearer {self.tokens[role]}"} if role in self.tokens else {}
        return self.gateway.http.request(method, f"/api/{path}", json=body, headers=headers, **options)

    def do(self, method, path, body=None, role="operator"):
        response = self.call(role, method, path, body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def rows(self, path, role="operator"):
        return self.do("GET", path, role=role)["results"]

    def id_of(self, resource, name):
        [row] = self.rows(f"{resource}?name={name}")
        return row["id"]

    @property
    def plum(self):
        return self.id_of("tenants", "plum")


@pytest.fixture(scope="package", params=["sqlite", "postgres"])
def site(request, running_provider):
    env = servers.on_postgres(request.getfixturevalue("postgres")) if request.param == "postgres" else {}
    config = configuration(running_provider.url)
    config["models"][0]["deployments"][0]["pricing"] = {"input": "0.1", "output": "0.2"}
    with servers.serve(config, env=env) as gateway:
        site = Site(gateway, {"operator": gateway.run("token", "create").stdout.strip(), "gateway key": KEY})
        for name, tenant, role in (
            ("admin", "plum", "admin"),
            ("viewer", "plum", "viewer"),
            ("outsider", "fig", "admin"),
        ):
            user = {"username": f"{tenant}-{role}"}
            member = site.do("POST", "members", user | {"tenant": site.id_of("tenants", tenant), "role": role})
            site.passwords[user["username"]] = member["password"]
            site.tokens[name] = site.do("POST", "tokens", user | {"name": "tests"})["secret"]
        running_provider.script()
        for key in (KEY, OTHER_KEY):
            gateway.record(ask(gateway, key=key), key)
        yield site
        assert "Traceback" not in gateway.output()
