"""Every route, as every kind of caller. A new route fails here until it has a line in EXPECTED."""

import re
from secrets import token_hex

import pytest
from django.urls import get_resolver

from gateway.api.urls import urlpatterns

pytestmark = pytest.mark.parametrize("site", ["sqlite"], indirect=True)

ROLES = ("outsider", "viewer", "admin", "operator")
FOR_OPERATORS = {"GET": 200, "POST": 201, "GET {id}": 200, "PATCH {id}": 200, "DELETE {id}": 204}
# The statuses of ROLES, for a row of the tenant plum
EXPECTED = {
    "GET tenants": (200, 200, 200, 200),
    "POST tenants": (403, 403, 403, 201),
    "GET tenants/{id}": (404, 200, 200, 200),
    "PATCH tenants/{id}": (404, 403, 403, 200),
    "DELETE tenants/{id}": (404, 403, 403, 409),
    "GET members": (200, 200, 200, 200),
    "POST members": (400, 403, 201, 201),
    "GET members/{id}": (404, 200, 200, 200),
    "PATCH members/{id}": (404, 403, 200, 200),
    "DELETE members/{id}": (404, 403, 204, 204),
    "GET keys": (200, 200, 200, 200),
    "POST keys": (400, 403, 201, 201),
    "GET keys/{id}": (404, 200, 200, 200),
    "PATCH keys/{id}": (404, 403, 200, 200),
    "POST keys/{id}/rotate": (404, 403, 200, 200),
    "POST keys/{id}/revoke": (404, 403, 200, 200),
    "GET tokens": (200, 200, 200, 200),
    "POST tokens": (403, 403, 201, 201),
    "GET tokens/{id}": (404, 404, 200, 200),
    "DELETE tokens/{id}": (404, 404, 204, 204),
    "GET records": (200, 200, 200, 200),
    "GET records/{id}": (404, 200, 200, 200),
    "GET audit": (200, 200, 200, 200),
    "GET audit/{id}": (404, 200, 200, 200),
    "GET usage": (200, 200, 200, 200),
    "GET usage.csv": (200, 200, 200, 200),
    "GET schema": (200, 200, 200, 200),
} | {
    f"{call.split()[0]} {'/'.join([resource, *call.split()[1:]])}": (403, 403, 403, status)
    for resource in ("providers", "models", "deployments")
    for call, status in FOR_OPERATORS.items()
}


def new(site, resource):
    name = token_hex(4)
    if resource == "deployments":
        return {
            "model": site.id_of("models", "gemini"),
            "provider": site.id_of("providers", "chat"),
            "upstream_model": name,
        }
    return {
        "members": {"tenant": site.plum, "username": name},
        "keys": {"tenant": site.plum, "name": name},
        "tokens": {"username": "plum-admin", "name": name},
        "providers": {"name": name, "base_url": "http://127.0.0.1:9/v1", "formats": ["openai_responses"]},
    }.get(resource, {"name": name})


def target(site, resource):
    if resource == "tenants":
        return site.plum
    if resource in ("records", "audit"):
        return site.rows(f"{resource}?tenant={site.plum}")[0]["id"]
    return site.do("POST", resource, new(site, resource))["id"]


def test_the_table_holds_every_route(site):
    paths = site.do("GET", "schema")["paths"]
    described = {f"{method.upper()} {path.removeprefix('/api/')}" for path in paths for method in paths[path]}
    assert described == set(EXPECTED)
    reached = {
        get_resolver().resolve(path.replace("{id}", "1" * (32 if "records" in path else 1))).func for path in paths
    }
    assert reached == {pattern.callback for pattern in urlpatterns[:-1]}  # the last is the 404


@pytest.mark.parametrize("route", EXPECTED)
def test_each_role_gets_what_it_should(site, route):
    method, pattern = route.split()
    resource, path = pattern.split("/")[0], None
    for role, status in [("nobody", 401), ("gateway key", 401), *zip(ROLES, EXPECTED[route], strict=True)]:
        path = path or pattern.format(id=target(site, resource) if "{id}" in pattern else None)
        body = new(site, resource) if route == f"POST {resource}" else {} if method in ("POST", "PATCH") else None
        trail = site.rows("audit?limit=1")
        response = site.call(role, method, path, body)
        assert response.status_code == status, (role, response.text)
        if response.is_error:
            assert response.json()["error"]["message"]
            assert site.rows("audit?limit=1") == trail
        elif method == "DELETE":
            path = None


@pytest.mark.parametrize("resource", ["tenants", "members", "keys", "tokens", "records", "audit"])
def test_a_list_holds_nothing_of_another_tenant(site, resource):
    fig = site.id_of("tenants", "fig")
    rows = site.rows(f"{resource}?limit=1000", "outsider")
    assert rows
    assert not re.search("plum", str(rows))
    assert {row.get("tenant", fig) for row in rows} == {fig}
    if resource not in ("tenants", "tokens"):
        assert site.rows(f"{resource}?tenant={site.plum}", "outsider") == []


def test_a_role_in_one_tenant_gives_nothing_in_another(site):
    member = site.do("POST", "members", {"tenant": site.plum, "username": "fig-admin", "role": "viewer"})
    try:
        assert "password" not in member
        key = site.rows(f"keys?tenant={site.plum}", "outsider")[0]
        assert site.call("outsider", "POST", f"keys/{key['id']}/rotate").status_code == 403
        assert site.call("outsider", "PATCH", f"members/{member['id']}", {"role": "admin"}).status_code == 403
        assert site.call("outsider", "POST", "keys", new(site, "keys")).status_code == 400
    finally:
        site.do("DELETE", f"members/{member['id']}")
    assert site.call("outsider", "GET", f"keys/{key['id']}").status_code == 404


def test_a_tenants_admin_cannot_take_in_an_existing_user(site):
    for name in ("admin", "ADMIN", "fig-admin"):
        response = site.call("admin", "POST", "members", {"tenant": site.plum, "username": name})
        assert "An operator can add that user" in response.json()["error"]["message"]


def test_a_management_token_does_not_open_the_model_endpoints(site):
    assert site.gateway.http.get("/v1/models", headers={"x-api-key": site.tokens["operator"]}).status_code == 401
