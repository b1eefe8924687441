import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest
from drf_spectacular.validation import validate_schema
from hypothesis import given
from hypothesis import strategies as st

from tests.calls import PROVIDER_KEY, ask
from tests.operation.pages import example
from tests.servers import ROOT, eventually

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text()
    | st.sampled_from(["\0", "\ud800", 10**30, "1e999"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["input", "images", "\0"]), inner),
    max_leaves=3,
)


def status_with(site, secret):
    return site.gateway.http.get("/v1/models", headers={"x-api-key": secret}).status_code


def test_the_schema_is_valid_openapi(site):
    schema = site.do("GET", "schema")
    validate_schema(schema)
    assert "budget_usd" in schema["components"]["schemas"]["Key"]["properties"]
    assert "secret" not in schema["components"]["schemas"]["Key"]["required"]
    assert "Warning" not in site.gateway.output()
    assert "api_key" not in schema["components"]["schemas"]["Provider"]["properties"]


def test_a_gateway_can_be_set_up_through_the_api_alone(site, provider):
    settings = {"base_url": f"{provider.url}/v1", "formats": ["anthropic_messages"], "api_key": "made-up-other-key"}
    made = site.do("POST", "providers", {"name": "by-api"} | settings)
    model = site.do("POST", "models", {"name": "by-api"})
    site.do("POST", "deployments", {"model": model["id"], "provider": made["id"], "upstream_model": "any"})
    tenant = site.do("POST", "tenants", {"name": "by-api"})
    key = site.do("POST", "keys", {"tenant": tenant["id"], "name": "one"})
    eventually(lambda: ask(site.gateway, model="by-api", key=key["secret"]).is_success)
    assert provider.last.headers["x-api-key"] == "made-up-other-key"
    assert site.call("operator", "DELETE", f"providers/{made['id']}").json()["error"]["code"] == "conflict"


def test_a_key_is_rotated_with_an_overlap_and_then_revoked(site):
    made = site.call("admin", "POST", "keys", {"tenant": site.plum, "name": "life"})
    assert "no-store" in made.headers["cache-control"]
    first, path = made.json()["secret"], f"keys/{made.json()['id']}"
    assert "secret" not in site.do("GET", path)
    second = site.do("POST", f"{path}/rotate", role="admin")["secret"]
    eventually(lambda: status_with(site, second) == 200)
    assert status_with(site, first) == 200
    assert site.do("POST", f"{path}/revoke", role="admin")["status"] == "revoked"
    eventually(lambda: status_with(site, first) == status_with(site, second) == 401)
    assert site.do("PATCH", path, {"revoked_at": None, "status": "active"})["status"] == "revoked"
    assert site.call("admin", "POST", f"{path}/rotate").status_code == 400


def test_only_an_operator_imports_a_secret(site):
    secret = "made-up-and-already-in-use"
    body = {"tenant": site.plum, "name": "moved", "import_secret_sha256": sha256(secret.encode()).hexdigest()}
    assert site.call("admin", "POST", "keys", body).status_code == 403
    site.do("POST", "keys", body)
    eventually(lambda: status_with(site, secret) == 200)


def test_a_token_ends_and_cannot_make_one_that_lasts_longer(site):
    now = datetime.now(UTC)
    brief = site.do("POST", "tokens", {"name": "brief", "expires_at": str(now + timedelta(hours=1))}, "viewer")
    site.tokens["brief"] = brief["secret"]
    assert site.do("POST", "tokens", {"name": "child"}, "brief")["expires_at"] == brief["expires_at"]
    site.tokens["past"] = site.do("POST", "tokens", {"name": "past", "expires_at": str(now)})["secret"]
    site.do("DELETE", f"tokens/{brief['id']}", role="viewer")
    assert [site.call(role, "GET", "tenants").status_code for role in ("brief", "past")] == [401, 401]


def test_pages_hold_each_row_once(site):
    everything, paged, address = site.rows("audit?limit=1000"), [], "audit?limit=7"
    while address:
        page = site.do("GET", address)
        paged += page["results"]
        address = page["next"] and page["next"].partition("/api/")[2]
    assert paged == everything
    assert len(paged) > 7


def test_records_are_filtered_and_shown_whole(site):
    [record] = site.rows(f"records?tenant={site.plum}&state=completed&model=chat&since=2020-01-01", "viewer")
    assert record["cost_usd"] == "0.000016"  # 100 tokens at 0.1, and 30 at 0.2
    assert site.rows("records?until=2020-01-01") == []
    whole = site.do("GET", f"records/{record['id']}", role="viewer")
    assert (whole["attempts"][0]["provider"], whole["findings"]) == ("chat", [])


def test_no_reply_holds_a_stored_secret(site):
    for resource in ("providers", "keys", "members", "tokens", "audit"):
        text = json.dumps(site.rows(f"{resource}?limit=1000"))
        secrets = [PROVIDER_KEY, "pbkdf2", *site.tokens.values(), *site.passwords.values()]
        assert not [s for s in secrets if s in text or sha256(s.encode()).hexdigest() in text]


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "said"),
    [
        ("POST", "tenants", {"name": "new", "budget": 5}, 400, "budget: There is no such field."),
        ("POST", "tenants", {"name": "plum"}, 400, "already exists"),
        ("POST", "tenants", {"name": "new", "requests_per_minute": 0}, 400, "requests_per_minute"),
        ("POST", "tenants", [], 400, "JSON object"),
        ("POST", "keys", {"tenant": 2, "name": "main"}, 400, "already exists"),
        ("PATCH", "keys/1", {"tenant": 2}, 400, "another tenant"),
        ("PATCH", "keys/1", {"models": ["a*"] * 1001}, 400, "at most 1000"),
        ("POST", "keys/1/rotate", {"overlap_seconds": 10**20}, 400, "too large"),
        ("POST", "members", {"tenant": 1, "username": "two words"}, 400, "valid username"),
        ("POST", "models", {"name": "new", "fallbacks": ["absent"]}, 400, "no model named 'absent'"),
        ("POST", "providers", {"name": "new"}, 400, "base_url"),
        ("PATCH", "keys/1", {"secret": "sk-made-up-and-chosen-0123456789"}, 400, "makes this itself"),
        ("PATCH", "providers/1", {"base_url": "http://127.0.0.1:9"}, 400, "give the key again"),
        ("GET", "usage?tenant=", None, 400, "tenant"),
        ("GET", "usage?tenant=1&tenant=2", None, 400, "tenant"),
        ("GET", "keys?tennant=1", None, 400, "tennant"),
        ("GET", "keys?cursor=cD1hYmM=", None, 404, "cursor"),
        ("GET", "records?since=yesterday", None, 400, "since"),
        ("GET", "keys/", None, 404, "slash"),
        ("DELETE", "keys/1", None, 405, "DELETE"),
    ],
)
def test_a_mistake_is_named(site, method, path, body, status, said):
    response = site.call("operator", method, path, body)
    assert (response.status_code, said in response.json()["error"]["message"]) == (status, True), response.text


@pytest.mark.parametrize("resource", ["tenants", "keys", "providers", "models", "deployments"])
def test_no_value_in_any_field_breaks_the_server(site, resource):
    body = {
        "keys": {"name": "odd", "tenant": site.plum},
        "providers": {"name": "odd", "base_url": "http://127.0.0.1:9", "formats": ["openai_responses"]},
        "deployments": {"upstream_model": "odd", "model": site.id_of("models", "gemini"), "provider": 1},
    }.get(resource, {"name": "odd"})
    row = site.do("POST", resource, body)
    headers = {"authorization": f"Bearer {site.tokens['operator']}", "content-type": "application/json"}

    @given(st.sampled_from(sorted(row)), VALUES)
    def check(name, value):
        path = f"/api/{resource}/{row['id']}"
        assert site.gateway.http.patch(path, content=json.dumps({name: value}), headers=headers).status_code in (
            200,
            400,
        )

    check()
    site.rows(resource), site.rows("audit")


def test_the_manuals_example_runs(site):
    env = site.gateway.env | {"CANDOR_URL": site.gateway.url}
    script = f'candor() {{ {sys.executable} manage.py "$@"; }}\n{example("api.md", "sh", "TOKEN=")}'
    done = subprocess.run(["bash", "-ec", script], env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert site.rows("keys?name=nightly")[0]["requests_per_minute"] == 60
